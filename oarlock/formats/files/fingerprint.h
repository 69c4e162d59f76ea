// The hash that ties a saved program to its weights. Saved files contain it, so
// the algorithm must never change.

#ifndef OARLOCK_FORMATS_FILES_FINGERPRINT_H_
#define OARLOCK_FORMATS_FILES_FINGERPRINT_H_

#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/program.h"

namespace oarlock::formats {

// XXH3's 64 bits, as 16 hexadecimal digits.
std::string FingerprintOf(std::string_view bytes);
// Hashes the names, types and elements of the variables.
std::string FingerprintOf(std::vector<const VarDesc*> constants);

bool IsFingerprint(std::string_view text);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_FINGERPRINT_H_
