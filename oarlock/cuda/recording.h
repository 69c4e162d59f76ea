#ifndef OARLOCK_CUDA_RECORDING_H_
#define OARLOCK_CUDA_RECORDING_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "oarlock/cuda/status.h"

namespace oarlock::cuda {

// Work to repeat on a stream: CUDA graphs, and calls between them. The graphs
// are built node by node, since any capture makes cudaDeviceSynchronize() fail
// in every other thread.
class Recording {
 public:
  explicit Recording(cudaStream_t stream) : stream_(stream) {}

  void AddKernel(const cudaKernelNodeParams& kernel);
  void AddCopy(const void* from, void* to, size_t bytes);
  void AddCall(std::function<void()> call);
  void AddGraph(cudaGraph_t graph);
  // Call it after the last of those.
  void Close();

  void Replay() const;

 private:
  // Calls `add(&node, graph, dependencies, count)` for the open graph's next
  // node.
  template <typename Add>
  void Append(const Add& add);

  cudaStream_t stream_;
  std::vector<std::function<void()>> parts_;
  Owned<cudaGraph_t> open_;
  cudaGraphNode_t last_ = nullptr;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_RECORDING_H_
