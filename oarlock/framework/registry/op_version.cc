#include "oarlock/framework/op_version.h"

#include <span>

#include "oarlock/framework/registry/registry.h"

namespace oarlock {

OpVersionDesc& OpVersionDesc::NewAttr(std::string_view name,
                                      std::string_view remark,
                                      const Attribute& value) {
  return Add(Kind::kNewAttr, name, remark, value);
}

OpVersionDesc& OpVersionDesc::ModifyAttr(std::string_view name,
                                         std::string_view remark,
                                         const Attribute& value) {
  return Add(Kind::kModifyAttr, name, remark, value);
}

OpVersionDesc& OpVersionDesc::DeleteAttr(std::string_view name,
                                         std::string_view remark) {
  return Add(Kind::kDeleteAttr, name, remark);
}

OpVersionDesc& OpVersionDesc::NewInput(std::string_view name,
                                       std::string_view remark) {
  return Add(Kind::kNewInput, name, remark);
}

OpVersionDesc& OpVersionDesc::NewOutput(std::string_view name,
                                        std::string_view remark) {
  return Add(Kind::kNewOutput, name, remark);
}

OpVersionDesc& OpVersionDesc::BugfixWithBehaviorChanged(
    std::string_view remark) {
  return Add(Kind::kBugfix, "", remark);
}

OpVersionDesc& OpVersionDesc::Add(Kind kind, std::string_view name,
                                  std::string_view remark,
                                  const Attribute& value) {
  changes_.push_back({kind, std::string(name), std::string(remark), value});
  return *this;
}

void UpgradeOp(int64_t saved_version, OpDesc* op) {
  const std::shared_ptr<const OpInfo> info = GetOp(op->type);
  OARLOCK_ENFORCE(
      saved_version >= 0 && saved_version <= info->version(),
      errors::Unimplemented("the program was saved with version %d of operator "
                            "%s, but the newest known here is %d",
                            saved_version, op->type, info->version()));
  using Kind = OpVersionDesc::Kind;
  for (const Checkpoint& checkpoint :
       std::span(info->checkpoints).subspan(saved_version)) {
    for (const OpVersionDesc::Change& change : checkpoint.desc.changes()) {
      if (change.kind == Kind::kNewAttr || change.kind == Kind::kModifyAttr) {
        op->attrs.try_emplace(change.name, change.value);
      } else if (change.kind == Kind::kDeleteAttr) {
        op->attrs.erase(change.name);
      }
    }
  }
}

}  // namespace oarlock
