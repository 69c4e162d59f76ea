#include "oarlock/cli/table.h"

#include <algorithm>

#include "oarlock/formats/files/quoting.h"

namespace oarlock::cli {

void PrintTable(const Table& table, std::string_view margin,
                std::ostream& out) {
  // A longer cell shifts the rest of its own row, not every row.
  constexpr size_t kWidestColumn = 48;
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() > kWidestColumn) continue;
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const std::vector<std::string>& row : table) {
    std::string line(margin);
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      line.append(2 + widths[i] - std::min(widths[i], row[i].size()), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << formats::Printable(line) << '\n';
  }
}

}  // namespace oarlock::cli
