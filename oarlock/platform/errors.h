// Typed errors and the macros that throw them.

#ifndef OARLOCK_PLATFORM_ERRORS_H_
#define OARLOCK_PLATFORM_ERRORS_H_

#include <concepts>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

namespace oarlock {

enum class ErrorCode : uint8_t {
  kInvalidArgument,
  kNotFound,
  kOutOfRange,
  kAlreadyExists,
  kResourceExhausted,
  kPreconditionNotMet,
  kUnimplemented,
  kUnavailable,
  kExternal,
  kCancelled,
};

// The one exception type that the library throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  // What the system reported, if that is the cause: a missing file, say.
  std::error_code cause() const { return cause_; }
  Error CausedBy(std::error_code cause) const;

  // What an operator's own code threw, if that was no Error.
  std::exception_ptr original() const { return original_; }
  Error Wrapping(std::exception_ptr original) const;

  // The same error, reading "`where`: message".
  Error In(std::string_view where) const;

 private:
  ErrorCode code_;
  std::error_code cause_;
  std::exception_ptr original_;
};

namespace internal {

// A reference to anything printable, so that messages are built out of line.
class FormatArg {
 public:
  template <typename T>
  explicit FormatArg(const T& value)
      : value_(static_cast<const void*>(&value)),
        print_([](std::ostream& out, const void* erased) {
          const T& typed = *static_cast<const T*>(erased);
          if constexpr (std::is_floating_point_v<T>) {
            PrintShortest(out, typed);
          } else if constexpr (std::is_same_v<T, int8_t> ||
                               std::is_same_v<T, uint8_t>) {
            out << int{typed};
          } else {
            out << typed;
          }
        }) {}

  void Print(std::ostream& out) const { print_(out, value_); }

 private:
  static void PrintShortest(std::ostream& out, float value);
  static void PrintShortest(std::ostream& out, double value);

  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

std::string Format(std::string_view format,
                   std::initializer_list<FormatArg> args);

// Builds an Error from a printf-like format. Every placeholder (%s, %d, %f...)
// prints its argument with operator<<, so the letter cannot be wrong.
struct ErrorFactory {
  ErrorCode code;

  template <typename... Args>
  [[gnu::cold]] Error operator()(std::string_view format,
                                 const Args&... args) const {
    return Error(code, Format(format, {FormatArg(args)...}));
  }
};

// What the enforce macros throw: an exception as it is, or a bare message.
template <std::derived_from<std::exception> Exception>
Exception ToThrow(const Exception& exception) {
  return exception;
}
inline Error ToThrow(const std::string& message) {
  return {ErrorCode::kInvalidArgument, message};
}

template <typename T>
concept Number = std::is_integral_v<T> && !std::is_same_v<T, bool> &&
                 !std::is_same_v<T, char>;

// Integers compare by value, whatever their signedness.
template <typename A, typename B>
constexpr bool Equal(const A& a, const B& b) {
  if constexpr (Number<A> && Number<B>) {
    return std::cmp_equal(a, b);
  } else {
    return a == b;
  }
}

template <typename A, typename B>
constexpr bool Less(const A& a, const B& b) {
  if constexpr (Number<A> && Number<B>) {
    return std::cmp_less(a, b);
  } else {
    return a < b;
  }
}

template <typename A, typename B>
constexpr bool LessOrEqual(const A& a, const B& b) {
  return Less(a, b) || Equal(a, b);
}

}  // namespace internal

// Called like functions: errors::InvalidArgument("axis %d is too large", axis).
namespace errors {
// NOLINTBEGIN(readability-identifier-naming)
inline constexpr internal::ErrorFactory InvalidArgument{
    ErrorCode::kInvalidArgument},
    NotFound{ErrorCode::kNotFound}, OutOfRange{ErrorCode::kOutOfRange},
    AlreadyExists{ErrorCode::kAlreadyExists},
    ResourceExhausted{ErrorCode::kResourceExhausted},
    PreconditionNotMet{ErrorCode::kPreconditionNotMet},
    Unimplemented{ErrorCode::kUnimplemented},
    Unavailable{ErrorCode::kUnavailable}, External{ErrorCode::kExternal},
    Cancelled{ErrorCode::kCancelled};
// NOLINTEND(readability-identifier-naming)
}  // namespace errors

}  // namespace oarlock

// Each throws `error` unless its condition holds, and builds it only then.
#define OARLOCK_ENFORCE(condition, error) \
  (static_cast<bool>(condition) ? void()  \
                                : throw ::oarlock::internal::ToThrow(error))
#define OARLOCK_ENFORCE_NOT_NULL(pointer, error) \
  OARLOCK_ENFORCE((pointer) != nullptr, error)
#define OARLOCK_ENFORCE_EQ(a, b, error) \
  OARLOCK_ENFORCE(::oarlock::internal::Equal(a, b), error)
#define OARLOCK_ENFORCE_NE(a, b, error) \
  OARLOCK_ENFORCE(!::oarlock::internal::Equal(a, b), error)
#define OARLOCK_ENFORCE_LT(a, b, error) \
  OARLOCK_ENFORCE(::oarlock::internal::Less(a, b), error)
#define OARLOCK_ENFORCE_LE(a, b, error) \
  OARLOCK_ENFORCE(::oarlock::internal::LessOrEqual(a, b), error)
#define OARLOCK_ENFORCE_GT(a, b, error) OARLOCK_ENFORCE_LT(b, a, error)
#define OARLOCK_ENFORCE_GE(a, b, error) OARLOCK_ENFORCE_LE(b, a, error)

#endif  // OARLOCK_PLATFORM_ERRORS_H_
