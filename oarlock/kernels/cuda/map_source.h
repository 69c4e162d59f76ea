#ifndef OARLOCK_KERNELS_CUDA_MAP_SOURCE_H_
#define OARLOCK_KERNELS_CUDA_MAP_SOURCE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/map_prelude.h"
#include "oarlock/platform/ddim.h"
#include "oarlock/platform/scalar.h"

namespace oarlock::cuda {

// Builds a kernel that computes each element of its output from one element of
// each input. Its functions return text that stands for a value, which has the
// type that arithmetic on its dtype is done in.
class MapSource {
 public:
  std::string Input(DataType dtype);
  std::string Constant(const Scalar& value, DataType dtype);
  // `expression` knows `operands` as x, y and z, and the type for `dtype` as T.
  // Its result is rounded to `result`, which by default is `dtype`.
  std::string Step(std::string_view expression,
                   const std::vector<std::string>& operands, DataType dtype,
                   DataType result = DataType::kUndefined);
  std::string Activate(const kernels::Activation& activation,
                       std::string_view value, DataType dtype);

  // How many elements a thread takes at once.
  int Width(DataType output) const;
  std::string Text(std::string_view result, DataType output) const;
  bool ChecksValues() const;
  const std::vector<int64_t>& constants() const { return constants_; }

 private:
  std::vector<DataType> inputs_;
  std::vector<int64_t> constants_;
  std::string steps_;
  int step_count_ = 0;
};

// A MapSource that is compiled and bound to particular shapes.
class MapLaunch {
 public:
  // `strides` has those of each input along `dims`, and then the output's.
  MapLaunch(Gpu* gpu, const MapSource& source, std::string_view result,
            DataType output, const DDim& dims, std::vector<Strides> strides);

  // For a source that ChecksValues(). Errors begin with `where`.
  void ReportFaultsAt(std::string where);

  // The output may be an input that has its strides.
  void SetOperand(size_t index, void* data) {
    arguments_.operands[index].data = data;
  }
  void Run() const;

 private:
  Gpu* gpu_;
  Kernel kernel_;
  MapArguments arguments_{};
  std::shared_ptr<const FaultReporter> faults_;
  int64_t packs_ = 0;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_MAP_SOURCE_H_
