#include "oarlock/platform/place.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace oarlock {

Place Place::Parse(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  const size_t colon = lower.find(':');
  int index = 0;
  OARLOCK_ENFORCE(
      colon == std::string::npos ||
          (absl::SimpleAtoi(lower.substr(colon + 1), &index) && index >= 0),
      errors::InvalidArgument("'%s' is no place; write cpu, cuda or cuda:N",
                              text));
  return Place(lower.substr(0, colon), index);
}

std::string Place::ToString() const {
  const std::string name(device());
  return *this == CPUPlace() ? name : absl::StrCat(name, ":", index_);
}

std::ostream& operator<<(std::ostream& out, const Place& place) {
  return out << place.ToString();
}

}  // namespace oarlock
