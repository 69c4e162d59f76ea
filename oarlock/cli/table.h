#ifndef OARLOCK_CLI_TABLE_H_
#define OARLOCK_CLI_TABLE_H_

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace oarlock::cli {

using Table = std::vector<std::vector<std::string>>;

// Lines up the columns, and starts each line with `margin`.
void PrintTable(const Table& table, std::string_view margin, std::ostream& out);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_TABLE_H_
