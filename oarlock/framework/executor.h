// Compiles programs and runs them.

#ifndef OARLOCK_FRAMEWORK_EXECUTOR_H_
#define OARLOCK_FRAMEWORK_EXECUTOR_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/operator.h"
#include "oarlock/framework/program.h"
#include "oarlock/framework/scope.h"
#include "oarlock/framework/tensor.h"

namespace oarlock {

struct Plan;

namespace internal {
class Bodies;
class Profiler;
}  // namespace internal

// How a GPU replays steps whose shapes repeat.
enum class CudaGraphs : uint8_t {
  kOff,
  // Graphs of our own kernels, between the calls to cuBLAS and cuDNN.
  kBuilt,
  // Those calls too. While they are captured, another thread's
  // cudaDeviceSynchronize() fails.
  kCaptured,
};

// From "off", "built" or "captured".
CudaGraphs ParseCudaGraphs(std::string_view name);

struct ExecutorOptions {
  Place place = CPUPlace();
  // For one run. 0 stands for one per core that the process may use.
  int threads = 0;
  // Whether passes rewrite the program.
  bool optimize = true;
  // Whether float32 products on a GPU may round their factors to TF32's 10 bits
  // of mantissa, which is several times as fast.
  bool allow_tf32 = false;
  // Whether outputs stay at `place`, and do not come back to the CPU.
  bool outputs_on_device = false;
  CudaGraphs cuda_graphs = CudaGraphs::kBuilt;
};

// One step of a compiled program, and why it is as it is.
struct StepInfo {
  // An operator's name, or "@copy", "@cast" or "@relayout" for a transfer.
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  OpKernelType kernel;
  std::string reason;
  // Whether it runs on the CPU because the place asked for has no kernel.
  bool is_fallback;
};

// Immutable and cheap to copy: any number of threads can run it at once.
class CompiledProgram {
 public:
  // What a run must be fed: the inputs, then any parameters without values.
  const std::vector<VarDesc>& inputs() const;
  const std::vector<VarDesc>& outputs() const;
  std::vector<StepInfo> steps() const;

  // The constants that a Scope of feeds may replace.
  const std::vector<VarDesc>& optional_inputs() const;
  // This program with those optional inputs among its inputs(). The first call
  // for a set of names compiles it again.
  CompiledProgram Feeding(const std::vector<std::string>& names) const;

  // One run. A Runner is faster for many.
  std::vector<Tensor> Run(const Scope& feeds = {}) const;

 private:
  friend class Executor;
  friend class Runner;
  friend class internal::Bodies;

  explicit CompiledProgram(std::shared_ptr<const Plan> plan);

  std::shared_ptr<const Plan> plan_;
};

// One thread's state for running a compiled program: the shapes that it last
// saw, and memory for the largest. While shapes repeat, and outputs are passed
// back in, a run allocates nothing.
//
// Feeds may be anywhere. Outputs are on the CPU, unless the options say
// otherwise, and complete when Run() returns. An output's memory is reused only
// if no other Tensor shares it, so copies keep their values. If a run throws,
// no output is left half-written, and the runner stays usable.
class Runner {
 public:
  explicit Runner(const CompiledProgram& program);
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  ~Runner();

  // `feeds` are in the order of CompiledProgram::inputs().
  void Run(std::span<const Tensor> feeds, std::vector<Tensor>* outputs);
  void Run(const Scope& feeds, std::vector<Tensor>* outputs);

  // From now on `output` stays in the runner, and is what the next run takes
  // for `input`: a decoder's cache, say, which then grows in place. Its entry
  // in `outputs` is an empty Tensor(). Feed the input to start, or to start
  // again; otherwise leave it out of the Scope, or pass an empty Tensor() for
  // it. A run that throws leaves the state as it was.
  void Carry(std::string_view output, std::string_view input);
  // A copy of what is carried for `input`.
  Tensor Carried(std::string_view input) const;

 private:
  friend class internal::Profiler;
  class State;

  std::unique_ptr<State> state_;
};

class Executor {
 public:
  explicit Executor(const ExecutorOptions& options = {}) : options_(options) {}
  explicit Executor(Place place) : options_{.place = place} {}

  // Checks the program, chooses its kernels and packs its weights. It shares
  // the program's constants, which must not be changed afterwards.
  CompiledProgram Compile(const Program& program) const;

  // The steps that Compile() would give. Needs no device.
  std::vector<StepInfo> Explain(const Program& program) const;

  // Compiles and runs once.
  std::vector<Tensor> Run(const Program& program,
                          const Scope& feeds = {}) const;

 private:
  ExecutorOptions options_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_EXECUTOR_H_
