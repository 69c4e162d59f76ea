// Paddle's macros for checking and throwing. All throw an oarlock::Error.

#ifndef OARLOCK_EXTENSION_CHECKS_H_
#define OARLOCK_EXTENSION_CHECKS_H_

#include <initializer_list>
#include <string_view>

#include "oarlock/platform/errors.h"

// The arguments of these two are printed one after another.
#define PD_THROW(...)                          \
  throw ::oarlock::extension::detail::Failure( \
      __FILE__, __LINE__, "the operator failed" __VA_OPT__(, ) __VA_ARGS__)
#define PD_CHECK(condition, ...)                              \
  do {                                                        \
    if (!(condition)) {                                       \
      throw ::oarlock::extension::detail::Failure(            \
          __FILE__, __LINE__,                                 \
          "expected " #condition __VA_OPT__(, ) __VA_ARGS__); \
    }                                                         \
  } while (false)

// These take one of the errors below, or a format and its arguments.
#define PADDLE_THROW(...) \
  throw ::oarlock::extension::detail::ErrorFrom(__VA_ARGS__)
#define PADDLE_ENFORCE(condition, ...)           \
  do {                                           \
    if (!(condition)) PADDLE_THROW(__VA_ARGS__); \
  } while (false)
#define PADDLE_ENFORCE_NOT_NULL(pointer, ...) \
  PADDLE_ENFORCE((pointer) != nullptr, __VA_ARGS__)
#define PADDLE_ENFORCE_EQ(a, b, ...) \
  PADDLE_ENFORCE(::oarlock::internal::Equal(a, b), __VA_ARGS__)
#define PADDLE_ENFORCE_NE(a, b, ...) \
  PADDLE_ENFORCE(!::oarlock::internal::Equal(a, b), __VA_ARGS__)
#define PADDLE_ENFORCE_LT(a, b, ...) \
  PADDLE_ENFORCE(::oarlock::internal::Less(a, b), __VA_ARGS__)
#define PADDLE_ENFORCE_LE(a, b, ...) \
  PADDLE_ENFORCE(::oarlock::internal::LessOrEqual(a, b), __VA_ARGS__)
#define PADDLE_ENFORCE_GT(a, b, ...) PADDLE_ENFORCE_LT(b, a, __VA_ARGS__)
#define PADDLE_ENFORCE_GE(a, b, ...) PADDLE_ENFORCE_LE(b, a, __VA_ARGS__)

namespace oarlock::extension {

using PD_Exception = Error;

namespace errors {
using namespace oarlock::errors;  // NOLINT(google-build-using-namespace)
inline constexpr internal::ErrorFactory Fatal{ErrorCode::kPreconditionNotMet},
    PermissionDenied{ErrorCode::kUnavailable},
    ExecutionTimeout{ErrorCode::kUnavailable};
}  // namespace errors

namespace detail {

// `fallback` is the message if there are no `parts`.
Error JoinedError(std::string_view file, int line, std::string_view fallback,
                  std::initializer_list<internal::FormatArg> parts);

template <typename... Parts>
[[gnu::cold]] Error Failure(const char* file, int line, const char* fallback,
                            const Parts&... parts) {
  return JoinedError(file, line, fallback, {internal::FormatArg(parts)...});
}

inline Error ErrorFrom(const Error& error) { return error; }
template <typename... Args>
Error ErrorFrom(std::string_view format = "a check failed",
                const Args&... args) {
  return oarlock::errors::InvalidArgument(format, args...);
}

}  // namespace detail
}  // namespace oarlock::extension

#endif  // OARLOCK_EXTENSION_CHECKS_H_
