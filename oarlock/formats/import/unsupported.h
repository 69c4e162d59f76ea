#ifndef OARLOCK_FORMATS_IMPORT_UNSUPPORTED_H_
#define OARLOCK_FORMATS_IMPORT_UNSUPPORTED_H_

#include <functional>
#include <set>
#include <string>

#include "oarlock/platform/errors.h"

namespace oarlock::formats {

// Something in a file that has no translation, whatever came before it.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& what)
      : Error(ErrorCode::kUnimplemented, what) {}
};

// Collects all that a program needs and we lack, to say it once.
class Unsupported {
 public:
  void AddOperator(const std::string& type) { operators_.insert(type); }
  void AddUse(const std::string& subject, const std::string& reason);

  // Returns whether `translate()` succeeds, and notes why not if something is
  // unsupported. Other errors are thrown as befalling `where`, unless they may
  // follow from what was noted before.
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
