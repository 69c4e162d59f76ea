#include "oarlock/framework/compile/kernel_choice.h"

#include <sstream>

#include "absl/strings/str_join.h"

namespace oarlock {
namespace {

// Staying channels-last saves two transfers around a layout-blind operator.
DataLayout LayoutOfInputs(const OpCall& call) {
  DataLayout layout = DataLayout::kNCHW;
  const Tensor* const* input = call.tensors.data();
  call.node->ForEachInput([&](const SlotSchema& slot, ValueId /*id*/) {
    if ((*input++)->layout() == DataLayout::kNHWC &&
        slot.use == InputUse::kData) {
      layout = DataLayout::kNHWC;
    }
  });
  return layout;
}

const KernelInfo* Nearest(const OpInfo& op, const OpKernelType& wanted) {
  const KernelInfo* best = nullptr;
  int best_score = -1;
  for (const KernelInfo& kernel : op.kernels) {
    const OpKernelType& key = kernel.key;
    const bool same_library = key.library_type_ == wanted.library_type_;
    if (key.data_type_ != wanted.data_type_ ||
        key.place_.device() != wanted.place_.device() ||
        (!same_library && key.library_type_ != LibraryType::kPlain)) {
      continue;
    }
    const int score = (same_library ? 2 : 0) +
                      (key.data_layout_ == wanted.data_layout_ ? 1 : 0);
    if (score > best_score) {
      best = &kernel;
      best_score = score;
    }
  }
  return best;
}

Error NoKernel(const OpInfo& op, const OpKernelType& expected) {
  std::vector<OpKernelType> keys;
  keys.reserve(op.kernels.size());
  for (const KernelInfo& kernel : op.kernels) keys.push_back(kernel.key);
  return errors::NotFound(
      "no kernel for %s; it has %s", expected,
      keys.empty() ? "none"
                   : absl::StrJoin(keys, ", ", absl::StreamFormatter()));
}

}  // namespace

KernelChoice ChooseKernel(const OpCall& call) {
  const Node& node = *call.node;
  const OpKernelType expected =
      node.op->op->GetExpectedKernelType(ExecutionContext(call));
  OpKernelType key = expected;
  if (key.data_layout_ == DataLayout::kAnyLayout) {
    key.data_layout_ = LayoutOfInputs(call);
  }

  const KernelInfo* kernel = Nearest(*node.op, key);
  const std::string_view lacking =
      kernel != nullptr && kernel->unsupported != nullptr
          ? kernel->unsupported(ExecutionContext(call))
          : "";
  const bool is_fallback = kernel == nullptr || !lacking.empty();
  if (is_fallback) {
    key.place_ = CPUPlace();
    kernel = Nearest(*node.op, key);
  }
  OARLOCK_ENFORCE_NOT_NULL(kernel, NoKernel(*node.op, expected));
  key.library_type_ = kernel->key.library_type_;
  if (kernel->key.data_layout_ != DataLayout::kAnyLayout) {
    key.data_layout_ = kernel->key.data_layout_;
  }

  std::ostringstream reason;
  reason << key.data_type_ << " from "
         << (key.data_type_ == node.dtype ? node.dtype_reason
                                          : "GetExpectedKernelType()");
  if (kernel->is_widened()) reason << "; computed in " << kernel->computes_in;
  if (!lacking.empty()) {
    reason << "; falls back to the CPU, as its " << expected << " kernel lacks "
           << lacking;
  } else if (is_fallback) {
    reason << "; falls back to the CPU, as it has no " << expected << " kernel";
  } else if (key.place_ != call.place) {
    reason << "; the operator asks for " << key.place_;
  }
  if (!node.note.empty()) reason << "; " << node.note;
  return {key, kernel, std::move(reason).str(), is_fallback};
}

}  // namespace oarlock
