#include "oarlock/extension/checks.h"

#include <sstream>

namespace oarlock::extension {

Error detail::JoinedError(std::string_view file, int line,
                          std::string_view fallback,
                          std::initializer_list<internal::FormatArg> parts) {
  std::ostringstream message;
  if (parts.size() == 0) message << fallback;
  for (const internal::FormatArg& part : parts) part.Print(message);
  message << " (" << file.substr(file.rfind('/') + 1) << ':' << line << ')';
  return {ErrorCode::kInvalidArgument, message.str()};
}

}  // namespace oarlock::extension
