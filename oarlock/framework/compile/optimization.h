#ifndef OARLOCK_FRAMEWORK_COMPILE_OPTIMIZATION_H_
#define OARLOCK_FRAMEWORK_COMPILE_OPTIMIZATION_H_

#include <map>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock {

// What a pass did to a program.
struct PassReport {
  std::string pass;
  size_t ops_before;
  size_t ops_after;
  // The notes that it left on operators, and on how many.
  std::map<std::string, int> notes;
};

struct Optimized {
  Graph graph;
  // The parameters without values that a run must be fed. They are found before
  // the built-in passes run, so that optimising does not change what the caller
  // must pass.
  std::vector<std::string> fed_parameters;
};

// Inlines composites and runs the passes. Unless `reports` is null, it gets one
// for each pass that changed the program.
Optimized Optimize(Program program, const ExecutorOptions& options,
                   std::vector<PassReport>* reports = nullptr);

// Only the program that results.
Program OptimizedProgram(const Program& program, const ExecutorOptions& options,
                         std::vector<PassReport>* reports);

// As comments of a text program.
std::string ReportsText(const std::vector<PassReport>& reports);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_OPTIMIZATION_H_
