#ifndef OARLOCK_FORMATS_PADDLE_OP_READER_H_
#define OARLOCK_FORMATS_PADDLE_OP_READER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/formats/paddle/messages.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

using PaddleVars = std::map<std::string, const wire::Var*>;

// Exporters write the largest integer as a float, which rounds up past it, and
// give half-precision masks the values of float32 ones.
std::optional<Scalar> IntendedFillValue(Scalar value, DataType dtype);

// The first variable in that slot, or "".
std::string NameIn(const std::vector<wire::Slot>& slots, const char* name);

// Without any kExtendedPrefix.
std::string OwnType(const std::string& saved_type);

// The operator at its current version, with only what it declares. Throws if
// leaving out the rest would change its meaning.
OpDesc ReadPaddleOp(const wire::Op& saved, int64_t saved_version,
                    const PaddleVars& vars);

bool IsArrayOp(const std::string& type);
// True of array operators, and of any other but `assign` that reads an array.
bool WorksOnAnArray(const wire::Op& saved, const PaddleVars& vars);

// Appends our operators for such an operator.
void ReadArrayOp(const wire::Op& saved, const PaddleVars& vars,
                 std::vector<OpDesc>* ops);

OpDesc EmptyArray(const std::string& name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_OP_READER_H_
