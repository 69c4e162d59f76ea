#ifndef OARLOCK_OPERATORS_ELEMENTWISE_ELEMENT_FUNCTION_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_ELEMENT_FUNCTION_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_context.h"
#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cuda/map_source.h"

namespace oarlock {

struct Plan;

// A body of elementwise operators on single elements, as the loops of their CPU
// kernels or as source for a GPU.
class ElementFunction {
 public:
  // Throws unless body `name` is such a function, from `arguments` to `result`.
  ElementFunction(const OpContext& ctx, std::string_view name,
                  std::span<const DataType> arguments, DataType result);
  ElementFunction(const ElementFunction&) = delete;
  ElementFunction& operator=(const ElementFunction&) = delete;
  ~ElementFunction();

  // Its inputs are the arguments, and then constants().
  const kernels::MapChain& chain() const { return *chain_; }
  const std::vector<const Tensor*>& constants() const { return constants_; }
  int64_t steps() const;

  // Adds the function to `source`, and returns the text of its result.
  std::string Emit(const std::vector<std::string>& arguments,
                   cuda::MapSource* source) const;
  // Names what keeps body `name` from running on a GPU, or returns "".
  static std::string_view UnsupportedOnGpu(const OpContext& ctx,
                                           std::string_view name);

  // Prepares a function of one argument for MapChain::Apply().
  void BindConstants();

 private:
  std::unique_ptr<Plan> plan_;
  std::vector<std::shared_ptr<const void>> functors_;
  std::vector<const Tensor*> constants_;
  std::unique_ptr<kernels::MapChain> chain_;
};

// Whether a chain on `place` can run operator `type` in that dtype.
bool IsChainable(std::string_view type, DataType dtype,
                 Place place = CPUPlace());

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_ELEMENT_FUNCTION_H_
