// A program as the runner sees it: steps with their kernels, in order.

#ifndef OARLOCK_FRAMEWORK_COMPILE_PLAN_H_
#define OARLOCK_FRAMEWORK_COMPILE_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/ir/graph.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/framework/operator.h"

namespace oarlock {

class OptionalInputs;

enum class Stage : uint8_t {
  // Runs once, when the kernels are created: the transfer of a constant.
  kCompile,
  // Runs when shapes change: arithmetic on shapes that a shape rule reads.
  kReshape,
  kRun,
};

struct Step {
  Node node;
  // With the layout that the kernel really gets.
  OpKernelType key;
  KernelMaker create = {};
  std::string reason = {};
  bool is_fallback = false;
  // Whether its launch can be recorded and replayed: given the same inputs on
  // the host, all it does is queue the same work on the device.
  bool is_replayable = false;
  Stage stage = Stage::kRun;
  // Set by CreateKernels().
  const DeviceContext* device = nullptr;
  std::unique_ptr<const OpKernelBase> kernel = {};
  // Whether only the shapes of its results matter.
  bool is_unread = false;
};

// Where a value's elements live, and for how long.
struct Uses {
  // The value whose memory they are in: another, for a view.
  ValueId owner;
  // The last step that reads them, through a view too, or else computes them.
  int last;
  int reads = 0;
};

struct Plan {
  // Their tensors have a place and a layout, and only constants have memory.
  std::vector<Value> values;
  // By value. CreateKernels() completes them.
  std::vector<Uses> uses;
  std::vector<Step> steps;
  std::vector<ValueId> feeds;
  // Distinct, row-major, and computed by steps of Stage::kRun.
  std::vector<ValueId> fetches;
  std::vector<VarDesc> feed_descs;
  std::vector<VarDesc> fetch_descs;
  // Null if there are none.
  std::shared_ptr<OptionalInputs> optional_inputs;
  std::unique_ptr<const CPUDeviceContext> cpu;
  // The stream of the device that it is compiled for, if that has one.
  internal::DeviceQueue* queue = nullptr;
  // Whether it is the body of another program's operator.
  bool is_body = false;
  bool is_optimized = false;
  bool allows_tf32 = false;
  CudaGraphs graphs = CudaGraphs::kOff;
};

// Whether `step` copies from the CPU to another place.
bool IsUpload(const Plan& plan, const Step& step);

// Runs the passes, chooses kernels and adds transfers. Needs no device.
Plan MakePlan(const Program& program, const ExecutorOptions& options);

// All of Executor::Compile().
std::shared_ptr<Plan> CompilePlan(const Program& program,
                                  const ExecutorOptions& options);

// Opens the devices, moves constants to them and constructs the kernels. Lets
// go of the constants that kernels have packed.
void CreateKernels(std::unique_ptr<const CPUDeviceContext> cpu, Plan* plan);

// Runs the shape rule of `call` on the dims that its inputs have now. Returns
// false if it leaves the size of some output to the kernel.
bool InferRunShapes(const OpCall& call);

// The work of `step`, bound as `call`, at the shapes just inferred. Empty when
// there is nothing to compute.
Launch PrepareStep(const Step& step, const OpCall& call);

// Both of those, then the work itself, into outputs with memory of their own.
void RunStepNow(const Step& step, const OpCall& call);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_PLAN_H_
