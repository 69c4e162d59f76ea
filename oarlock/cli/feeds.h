// Feeds from the command line: files, shapes and random values.

#ifndef OARLOCK_CLI_FEEDS_H_
#define OARLOCK_CLI_FEEDS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/program.h"
#include "oarlock/framework/scope.h"

namespace oarlock::cli {

void ReadFeed(const VarDesc& input, const std::filesystem::path& path,
              Scope* feeds);

// Reads "1,3,48,192", or "" for a 0-D shape.
DDim ParseShape(const std::string& text);

// Reads each "NAME=FILE.npy".
Scope ReadFeeds(const Program& program, const std::vector<std::string>& files);

std::vector<std::string> FedOptionalInputs(const CompiledProgram& compiled,
                                           const Scope& feeds);

// Gives each input that `feeds` lacks the same random values every time, in
// the shape of its "NAME=1,3,48,192" or else of its declaration.
void AddRandomFeeds(const Program& program,
                    const std::vector<std::string>& shapes, Scope* feeds);

}  // namespace oarlock::cli

#endif  // OARLOCK_CLI_FEEDS_H_
