#include "oarlock/formats/import/unsupported.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace oarlock::formats {

void Unsupported::AddUse(const std::string& subject,
                         const std::string& reason) {
  uses_.insert(subject + ": " + reason);
}

bool Unsupported::Attempt(const std::string& subject, const std::string& where,
                          const std::function<void()>& translate) {
  try {
    translate();
    return true;
  } catch (const Refusal& refusal) {
    AddUse(subject, refusal.what());
  } catch (const Error& error) {
    if (!empty()) return false;
    if (error.code() != ErrorCode::kUnimplemented) {
      if (std::string_view(error.what()).starts_with(where + ":")) throw;
      throw error.In(where);
    }
    AddUse(subject, error.what());
  }
  return false;
}

void Unsupported::ThrowIfAny() const {
  if (empty()) return;
  std::string list;
  if (!uses_.empty()) {
    list = absl::StrCat("these uses are not supported: ",
                        absl::StrJoin(uses_, "; "));
  }
  if (operators_.empty()) throw errors::Unimplemented("%s", list);
  throw errors::Unimplemented(
      "these operators are not supported: %s. `oarlock new-op` starts a plugin "
      "that adds an operator, and --plugin "
      "or load_op_library() loads it%s%s",
      absl::StrJoin(operators_, ", "), list.empty() ? "" : ". Besides, ", list);
}

}  // namespace oarlock::formats
