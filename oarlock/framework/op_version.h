// How an operator has changed, so that older programs keep their meaning.

#ifndef OARLOCK_FRAMEWORK_OP_VERSION_H_
#define OARLOCK_FRAMEWORK_OP_VERSION_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/framework/program.h"

namespace oarlock {

// The changes that make up one checkpoint.
class OpVersionDesc {
 public:
  enum class Kind : uint8_t {
    kNewAttr,
    kModifyAttr,
    kDeleteAttr,
    kNewInput,
    kNewOutput,
    kBugfix,
  };
  struct Change {
    Kind kind;
    std::string name;
    std::string remark;
    Attribute value;
  };

  // Older programs that lack the attribute get `value`, not the maker's
  // default.
  OpVersionDesc& NewAttr(std::string_view name, std::string_view remark,
                         const Attribute& value);
  OpVersionDesc& ModifyAttr(std::string_view name, std::string_view remark,
                            const Attribute& value);
  // Older programs lose the attribute.
  OpVersionDesc& DeleteAttr(std::string_view name, std::string_view remark);
  // These only document: a new slot is dispensable.
  OpVersionDesc& NewInput(std::string_view name, std::string_view remark);
  OpVersionDesc& NewOutput(std::string_view name, std::string_view remark);
  OpVersionDesc& BugfixWithBehaviorChanged(std::string_view remark);

  const std::vector<Change>& changes() const { return changes_; }

 private:
  OpVersionDesc& Add(Kind kind, std::string_view name, std::string_view remark,
                     const Attribute& value = {});

  std::vector<Change> changes_;
};

// Applies the checkpoints that came after `saved_version`, which counts those
// that there were. Throws for a version newer than the registry's.
void UpgradeOp(int64_t saved_version, OpDesc* op);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_OP_VERSION_H_
