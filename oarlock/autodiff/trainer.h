#ifndef OARLOCK_AUTODIFF_TRAINER_H_
#define OARLOCK_AUTODIFF_TRAINER_H_

#include <filesystem>
#include <string>
#include <vector>

#include "oarlock/framework/executor.h"

namespace oarlock {

struct Optimizer {
  // sgd, momentum, adamw, or any operator that takes Param, Grad and
  // LearningRate. An input S that has an output SOut is its state. That starts
  // as zeros like Param, or for Beta1Pow and Beta2Pow as `beta1` and `beta2`.
  std::string type = "sgd";
  double learning_rate = 0.01;
  AttributeMap attrs = {};
};

// Minimises a program's loss. A step is one run of one compiled program, with
// the gradients and the optimizer in it. For one thread at a time.
class Trainer {
 public:
  // `loss` and `parameters` are as for AppendBackward().
  Trainer(const Program& program, const std::string& loss,
          const Optimizer& optimizer, const ExecutorOptions& options = {},
          const std::vector<std::string>& parameters = {});

  // Returns the loss and then the program's outputs, from before the update. If
  // it throws, the state is unchanged.
  std::vector<Tensor> Step(const Scope& feeds);

  // What Step() must be fed.
  const std::vector<VarDesc>& inputs() const { return inputs_; }

  // All that lasts from step to step: the parameters, the optimizer's state,
  // such as "w@Velocity", running statistics, and the counters from which
  // random operators draw. Replace a tensor to change it.
  Scope& state();
  const Scope& state() const;

  double learning_rate() const;
  void set_learning_rate(double rate);

  // The state, as safetensors. If either throws, nothing has changed.
  void SaveCheckpoint(const std::filesystem::path& path) const;
  void LoadCheckpoint(const std::filesystem::path& path);

  // The program for inference: with the weights as they are now, with dropout
  // and batch norms in test mode, and without what `outputs` do not need. By
  // default they are the program's own.
  Program Export(const std::vector<std::string>& outputs = {}) const;

 private:
  // So that workers forked with one trainer do not draw the same numbers.
  void ReseedIfForked() const;

  Program forward_;
  mutable Scope state_;
  // The state that was chosen at random, and the process that chose it.
  std::vector<std::string> unseeded_;
  mutable int process_;
  // The state that the last of the compiled program's outputs replace.
  std::vector<std::string> updated_;
  CompiledProgram compiled_;
  Runner runner_;
  std::vector<VarDesc> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace oarlock

#endif  // OARLOCK_AUTODIFF_TRAINER_H_
