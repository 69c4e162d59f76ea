#include "oarlock/platform/errors.h"

#include <exception>
#include <new>
#include <sstream>
#include <utility>

#include "oarlock/platform/error_context.h"
#include "oarlock/platform/text.h"

namespace oarlock {

Error Error::In(std::string_view where) const {
  return Error(code_, std::string(where) + ": " + what())
      .CausedBy(cause_)
      .Wrapping(original_);
}

Error Error::Wrapping(std::exception_ptr original) const {
  Error error = *this;
  error.original_ = std::move(original);
  return error;
}

Error Error::CausedBy(std::error_code cause) const {
  Error error = *this;
  error.cause_ = cause;
  return error;
}

void RethrowIn(std::string_view where) {
  try {
    throw;
  } catch (const Error& error) {
    throw error.In(where);
  } catch (const std::bad_alloc&) {
    throw errors::ResourceExhausted("out of memory").In(where);
  } catch (const std::exception& error) {
    throw errors::External("%s", error.what())
        .Wrapping(std::current_exception())
        .In(where);
  } catch (...) {
    throw errors::External("it threw something that is no std::exception")
        .In(where);
  }
}

namespace internal {

void FormatArg::PrintShortest(std::ostream& out, float value) {
  out << ShortestText(value);
}

void FormatArg::PrintShortest(std::ostream& out, double value) {
  out << ShortestText(value);
}

std::string Format(std::string_view format,
                   std::initializer_list<FormatArg> args) {
  std::ostringstream out;
  out << std::boolalpha;
  const FormatArg* next = args.begin();
  for (size_t i = 0; i < format.size(); ++i) {
    if (format.substr(i).starts_with("%%")) {
      out << format[++i];
    } else if (format[i] == '%' && next != args.end()) {
      i = std::min(format.find_first_not_of("0123456789.+-#hlz", i + 1),
                   format.size());
      (next++)->Print(out);
    } else {
      out << format[i];
    }
  }
  return std::move(out).str();
}

}  // namespace internal
}  // namespace oarlock
