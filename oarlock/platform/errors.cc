#include "oarlock/platform/errors.h"

#include <sstream>

#include "oarlock/platform/text.h"

namespace oarlock {

Error Error::In(std::string_view where) const {
  return Error(code_, std::string(where) + ": " + what()).CausedBy(cause_);
}

Error Error::CausedBy(std::error_code cause) const {
  Error error = *this;
  error.cause_ = cause;
  return error;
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
