#include "oarlock/cuda/recording.h"

#include <utility>

namespace oarlock::cuda {

template <typename Add>
void Recording::Append(const Add& add) {
  const bool is_first = open_ == nullptr;
  if (is_first) open_ = OARLOCK_CREATE(cudaGraphCreate, cudaGraphDestroy, 0);
  cudaGraphNode_t node = nullptr;
  Check(add(&node, open_.get(), is_first ? nullptr : &last_, is_first ? 0 : 1),
        "adding to a CUDA graph");
  last_ = node;
}

void Recording::AddKernel(const cudaKernelNodeParams& kernel) {
  Append(
      [&](auto... where) { return cudaGraphAddKernelNode(where..., &kernel); });
}

void Recording::AddCopy(const void* from, void* to, size_t bytes) {
  Append([&](auto... where) {
    return cudaGraphAddMemcpyNode1D(where..., to, from, bytes,
                                    cudaMemcpyDeviceToDevice);
  });
}

void Recording::AddCall(std::function<void()> call) {
  Close();
  parts_.push_back(std::move(call));
}

void Recording::AddGraph(cudaGraph_t graph) {
  parts_.emplace_back([stream = stream_,
                       ready = OARLOCK_CREATE(cudaGraphInstantiate,
                                              cudaGraphExecDestroy, graph, 0)] {
    OARLOCK_CALL(cudaGraphLaunch, ready.get(), stream);
  });
}

void Recording::Close() {
  if (open_ != nullptr) AddGraph(std::exchange(open_, nullptr).get());
}

void Recording::Replay() const {
  for (const auto& part : parts_) part();
}

}  // namespace oarlock::cuda
