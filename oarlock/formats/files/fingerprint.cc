#include "oarlock/formats/files/fingerprint.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace oarlock::formats {

std::string FingerprintOf(std::string_view bytes) {
  return absl::StrCat(
      absl::Hex(XXH3_64bits(bytes.data(), bytes.size()), absl::kZeroPad16));
}

std::string FingerprintOf(std::vector<const VarDesc*> constants) {
  std::ranges::sort(constants, {}, &VarDesc::name);
  std::string lines;
  for (const VarDesc* var : constants) {
    const Tensor host = var->value.place().is_cpu()
                            ? var->value
                            : var->value.CopyTo(CPUPlace());
    const std::string_view elements(static_cast<const char*>(host.raw_data()),
                                    host.byte_size());
    absl::StrAppend(&lines, FingerprintOf(var->name), " ",
                    static_cast<int>(host.dtype()), " ",
                    absl::StrJoin(host.dims().ToVector(), ","), " ",
                    FingerprintOf(elements), "\n");
  }
  return FingerprintOf(lines);
}

bool IsFingerprint(std::string_view text) {
  return text.size() == 16 && std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace oarlock::formats
