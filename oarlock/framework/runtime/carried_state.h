#ifndef OARLOCK_FRAMEWORK_RUNTIME_CARRIED_STATE_H_
#define OARLOCK_FRAMEWORK_RUNTIME_CARRIED_STATE_H_

#include <string_view>
#include <vector>

#include "oarlock/framework/runtime/execution_frame.h"

namespace oarlock {

// The outputs that stay in a runner, to be inputs of its next run.
class CarriedState {
 public:
  explicit CarriedState(ExecutionFrame* frame) : frame_(*frame) {}

  bool empty() const { return links_.empty(); }

  // Throws if the program lacks either name, or their types do not match.
  void Add(std::string_view output, std::string_view input);
  // Null unless a run has left a value for input number `input`.
  const Tensor* Find(size_t input) const;
  Tensor CopyOf(std::string_view input) const;

  // Before a run, offers it the memory of the state before last.
  void OfferMemory(std::vector<Tensor>* outputs);
  // After a run that has not failed, takes the state out of `outputs`.
  void Take(std::vector<Tensor>* outputs);

 private:
  struct Link {
    size_t output;
    size_t input;
    Tensor value = {};
    Tensor spare = {};
  };

  ExecutionFrame& frame_;
  std::vector<Link> links_;
  // For each input, its index in `links_`, or -1.
  std::vector<int> link_of_input_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_CARRIED_STATE_H_
