// Types as text: "float32[batch(1..64), 3, ?] lod 1 resizable".

#ifndef OARLOCK_FORMATS_TEXT_TYPES_H_
#define OARLOCK_FORMATS_TEXT_TYPES_H_

#include <map>
#include <string>

#include "oarlock/formats/text/lexer.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// One for each text, since a name keeps its bounds from one type to the next.
class TypeSyntax {
 public:
  // Sets the dtype and the dims.
  void ParseTensorType(Lexer& lexer, VarDesc* var);
  // Also sets the LoD level and `resizable`.
  void Parse(Lexer& lexer, VarDesc* var);

  std::string Print(const VarDesc& var);

 private:
  Dim ParseDim(Lexer& lexer);
  std::string PrintDim(Dim dim);
  Dim& Latest(const std::string& name);

  std::map<std::string, Dim> named_dims_;
};

// Version 0 of array_write gave its arrays as lists of bytes. In a file of that
// version, a reader must drop such a type of a result.
bool MayBeOldArray(const VarDesc& result,
                   const std::map<std::string, int64_t>& op_versions);

// Throws, suggesting the nearest, unless the name of a dtype comes next.
DataType ParseDataType(Lexer& lexer);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TEXT_TYPES_H_
