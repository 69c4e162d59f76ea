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
  if (!operators_.empty()) {
    list = absl::StrCat("these operators are not supported: ",
                        absl::StrJoin(operators_, ", "), ". ");
  }
  if (!uses_.empty()) {
    absl::StrAppend(&list, list.empty() ? "these" : "These",
                    " uses are not supported: ", absl::StrJoin(uses_, "; "),
                    ". ");
  }
  throw errors::Unimplemented(
      "%s`oarlock new-op` starts a plugin that adds an operator, and --plugin "
      "or load_op_library() loads it",
      list);
}

}  // namespace oarlock::formats
