#include "oarlock/formats/files/quoting.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace oarlock::formats {
namespace {

// The bytes in the first character, or 0 if it is invalid or a control.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return absl::ascii_isprint(lead) ? 1 : 0;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3F);
  }
  // Below these lie overlong forms and the C1 controls.
  constexpr std::array<uint32_t, 3> kLeast = {0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool moves_text =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool is_printable = code >= kLeast[length - 2] && code <= 0x10FFFF &&
                            !is_surrogate && !moves_text;
  return is_printable ? length : 0;
}

std::string Escape(std::string_view text, std::string_view specials) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) {
      absl::StrAppend(&out, "\\x", absl::Hex(text.front(), absl::kZeroPad2));
    } else if (specials.find(text.front()) != std::string_view::npos) {
      out += '\\';
    }
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

}  // namespace

bool StartsWord(char c) {
  return absl::ascii_isalpha(c) || c == '_' || c == '@';
}

bool ContinuesWord(char c) {
  return StartsWord(c) || absl::ascii_isdigit(c) || c == '.' || c == '/';
}

std::string Printable(std::string_view text) { return Escape(text, ""); }
std::string Escaped(std::string_view text) { return Escape(text, "\"\\"); }
std::string Quoted(std::string_view text) { return '"' + Escaped(text) + '"'; }

std::string NameText(std::string_view name) {
  const bool is_word = !name.empty() && StartsWord(name.front()) &&
                       std::ranges::all_of(name, ContinuesWord);
  return is_word ? std::string(name) : Quoted(name);
}

}  // namespace oarlock::formats
