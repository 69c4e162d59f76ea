// Spells any bytes as valid UTF-8 without control characters.

#ifndef OARLOCK_FORMATS_FILES_QUOTING_H_
#define OARLOCK_FORMATS_FILES_QUOTING_H_

#include <string>
#include <string_view>

namespace oarlock::formats {

// Whether `c` can start, or go on, a name that needs no quotes.
bool StartsWord(char c);
bool ContinuesWord(char c);

// Control characters and invalid bytes become \xNN.
std::string Printable(std::string_view text);
// Also escapes quotes and backslashes, so no two texts give the same.
std::string Escaped(std::string_view text);
std::string Quoted(std::string_view text);
// Quoted only if need be.
std::string NameText(std::string_view name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_QUOTING_H_
