#include "oarlock/platform/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace oarlock {
namespace {

template <typename T>
std::string Shortest(T value) {
  if (std::isnan(value)) return "nan";
  std::array<char, 32> buffer{};
  std::string text(buffer.data(),
                   std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

// Levenshtein distance, blind to letter case.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same =
          absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      const size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string ShortestText(float value) { return Shortest(value); }
std::string ShortestText(double value) { return Shortest(value); }

std::string DidYouMean(std::string_view name,
                       std::span<const std::string> candidates) {
  // The distance is quadratic, and nobody types a name this long.
  constexpr size_t kLongestName = 128;
  if (name.size() > kLongestName) return "";
  const std::string* nearest = nullptr;
  size_t limit = std::max<size_t>(2, name.size() / 2) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestName) continue;
    const size_t distance = EditDistance(name, candidate);
    if (distance < limit) {
      limit = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : "; did you mean '" + *nearest + "'?";
}

}  // namespace oarlock
