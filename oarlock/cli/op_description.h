// What there is to say of an operator, for each way of printing it.

#ifndef OARLOCK_CLI_OP_DESCRIPTION_H_
#define OARLOCK_CLI_OP_DESCRIPTION_H_

#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "oarlock/cli/table.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::cli {

using Ops = std::vector<std::shared_ptr<const OpInfo>>;

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// "yes", "stops" or "no".
std::string GradientKind(const OpInfo& op);

std::string TypeName(const AttrSchema& attr);
bool IsOptional(const SlotSchema& slot);
// The first sentence of its comment.
std::string Summary(const OpInfo& op);
std::map<std::string, DataTypeSet> DtypesByDevice(const OpInfo& op);

struct Section {
  // What one row is, such as "Input".
  std::string subject;
  // Each has a name, a type and a comment, any of which may be empty.
  Table rows;
};
// Those that have rows.
std::vector<Section> SectionsOf(const OpInfo& op);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_OP_DESCRIPTION_H_
