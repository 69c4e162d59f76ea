#ifndef OARLOCK_FORMATS_IMPORT_UNSUPPORTED_H_
#define OARLOCK_FORMATS_IMPORT_UNSUPPORTED_H_

#include <functional>
#include <set>
#include <string>

#include "oarlock/platform/errors.h"

namespace oarlock::formats {

// Thrown for a feature that we lack. It is reported even after other errors.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& what)
      : Error(ErrorCode::kUnimplemented, what) {}
};

// Collects everything unsupported in a file, to report it in one error.
class Unsupported {
 public:
  void AddOperator(const std::string& type) { operators_.insert(type); }
  void AddUse(const std::string& subject, const std::string& reason);

  // Returns whether `translate()` succeeds, and records what is unsupported.
  // Other errors are rethrown with `where`, unless something was recorded
  // before, since a placeholder may have caused them.
  bool Attempt(const std::string& subject, const std::string& where,
               const std::function<void()>& translate);

  void ThrowIfAny() const;

 private:
  bool empty() const { return operators_.empty() && uses_.empty(); }

  std::set<std::string> operators_;
  std::set<std::string> uses_;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_IMPORT_UNSUPPORTED_H_
