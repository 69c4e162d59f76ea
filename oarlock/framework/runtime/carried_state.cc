#include "oarlock/framework/runtime/carried_state.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>
#include <utility>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

size_t IndexOfName(const std::vector<VarDesc>& vars, std::string_view name,
                   const char* role) {
  std::vector<std::string> names;
  for (const VarDesc& var : vars) {
    if (var.name == name) return names.size();
    names.push_back(var.name);
  }
  throw errors::NotFound("the program has no %s '%s'%s", role, name,
                         DidYouMean(name, names));
}

// `tensor` is on the CPU, and has gaps after one axis at most.
Tensor WithoutGaps(const Tensor& tensor) {
  Tensor dense(tensor.dtype(), tensor.dims());
  const Strides from = tensor.strides();
  const Strides to = dense.strides();
  int outer = tensor.dims().size() - 1;
  while (outer >= 0 && from[outer] == to[outer]) --outer;
  const int64_t run = outer < 0 ? dense.numel() : to[outer];
  const size_t size = SizeOf(tensor.dtype());
  for (int64_t i = 0; i * run < dense.numel(); ++i) {
    std::memcpy(static_cast<std::byte*>(dense.raw_data()) + (i * run * size),
                static_cast<const std::byte*>(tensor.raw_data()) +
                    (i * from[std::max(outer, 0)] * size),
                run * size);
  }
  return dense;
}

}  // namespace

void CarriedState::Add(std::string_view output, std::string_view input) {
  const Plan& plan = frame_.plan();
  const Link link = {IndexOfName(plan.fetch_descs, output, "output"),
                     IndexOfName(plan.feed_descs, input, "input")};
  const VarDesc& from = plan.fetch_descs[link.output];
  const VarDesc& to = plan.feed_descs[link.input];
  OARLOCK_ENFORCE(from.dtype == to.dtype && Compatible(from.dims, to.dims),
                  errors::InvalidArgument(
                      "output '%s' is %s%s, but input '%s' is %s%s", output,
                      from.dtype, from.dims, input, to.dtype, to.dims));
  for (const Link& other : links_) {
    OARLOCK_ENFORCE(
        other.output != link.output,
        errors::AlreadyExists("output '%s' is carried already", output));
    OARLOCK_ENFORCE(
        other.input != link.input,
        errors::AlreadyExists("input '%s' is carried already", input));
  }
  link_of_input_.resize(plan.feeds.size(), -1);
  link_of_input_[link.input] = static_cast<int>(links_.size());
  links_.push_back(link);
  frame_.GrowInPlace(plan.fetches[link.output], plan.feeds[link.input]);
}

const Tensor* CarriedState::Find(size_t input) const {
  if (empty() || link_of_input_[input] < 0) return nullptr;
  const Tensor& value = links_[link_of_input_[input]].value;
  return value.IsInitialized() ? &value : nullptr;
}

Tensor CarriedState::CopyOf(std::string_view input) const {
  const Tensor* value =
      Find(IndexOfName(frame_.plan().feed_descs, input, "input"));
  OARLOCK_ENFORCE_NOT_NULL(
      value, errors::NotFound("no run has left a value for input '%s'", input));
  return internal::TensorAccess::room(*value) == 0 ? value->CopyTo(CPUPlace())
                                                   : WithoutGaps(*value);
}

void CarriedState::OfferMemory(std::vector<Tensor>* outputs) {
  for (Link& link : links_) {
    (*outputs)[link.output] = std::exchange(link.spare, {});
  }
}

void CarriedState::Take(std::vector<Tensor>* outputs) {
  for (Link& link : links_) {
    Tensor old =
        std::exchange(link.value, std::exchange((*outputs)[link.output], {}));
    // One that grows in place needs no second buffer.
    if (internal::TensorAccess::room(old) == 0) link.spare = std::move(old);
  }
}

}  // namespace oarlock
