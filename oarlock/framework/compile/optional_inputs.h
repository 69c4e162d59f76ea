#ifndef OARLOCK_FRAMEWORK_COMPILE_OPTIONAL_INPUTS_H_
#define OARLOCK_FRAMEWORK_COMPILE_OPTIONAL_INPUTS_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"

namespace oarlock {

// An optional input is compiled as the constant that it is, and may be folded
// away. So the program is kept, to be compiled again when a run feeds one.
class OptionalInputs {
 public:
  // Null if `program` has none.
  static std::shared_ptr<OptionalInputs> Of(const Program& program,
                                            const ExecutorOptions& options);

  // As the inputs that they can become.
  const std::vector<VarDesc>& list() const { return list_; }

  // Safe from any thread.
  CompiledProgram Feeding(const std::vector<std::string>& names);

 private:
  using NameSet = std::set<std::string>;

  Program WithInputs(NameSet names) const;

  Program program_;
  ExecutorOptions options_;
  std::vector<VarDesc> list_;
  std::map<NameSet, CompiledProgram> compiled_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_OPTIONAL_INPUTS_H_
