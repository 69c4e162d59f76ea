// Folds what follows a float32 convolution into it: constant biases and batch
// norms into its weights, and then one activation.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "oarlock/framework/pass.h"
#include "oarlock/framework/registry.h"
#include "oarlock/operators/elementwise/piecewise.h"

namespace oarlock {
namespace {

// Who reads each variable of a program in which each is assigned once.
class Dataflow {
 public:
  explicit Dataflow(Program* program) {
    for (const VarDesc& var : program->main().vars) vars_[var.name].desc = &var;
    for (OpDesc& op : program->main().ops) {
      for (const auto& [slot, names] : op.inputs) {
        for (const std::string& name : names) AddRead(name, &op);
      }
    }
    for (const std::string& name : program->outputs) AddRead(name, nullptr);
  }

  const VarDesc& Desc(const std::string& name) const {
    return *vars_.at(name).desc;
  }
  bool Has(const std::string& name) const { return vars_.contains(name); }
  bool IsRead(const std::string& name) const {
    return vars_.at(name).reads > 0;
  }
  // Null unless one operator reads it once, and it is no output.
  OpDesc* OnlyReader(const std::string& name) const {
    const Var& var = vars_.at(name);
    return var.reads == 1 ? var.reader : nullptr;
  }
  // Null unless that input is a float32 constant.
  const Tensor* Constant(const OpDesc& op, const char* slot) const {
    if (!op.inputs.contains(slot)) return nullptr;
    const Tensor& value = Desc(op.inputs.at(slot).front()).value;
    return value.IsInitialized() && value.dtype() == DataType::kFloat32
               ? &value
               : nullptr;
  }

 private:
  struct Var {
    const VarDesc* desc = nullptr;
    OpDesc* reader = nullptr;
    int reads = 0;
  };

  void AddRead(const std::string& name, OpDesc* reader) {
    Var& var = vars_.at(name);
    var.reader = reader;
    ++var.reads;
  }

  absl::flat_hash_map<std::string, Var> vars_;
};

bool IsTransposed(const std::string& type) {
  return type == "conv2d_transpose" || type == "depthwise_conv2d_transpose";
}

bool IsConv(const std::string& type) {
  return type == "conv2d" || type == "depthwise_conv2d" || IsTransposed(type);
}

bool IsBatchNorm(const std::string& type) {
  return type == "batch_norm" || type == "sync_batch_norm";
}

// One convolution, and the scale and shift by channel that it has absorbed.
class Fusion {
 public:
  Fusion(const Dataflow& flow, OpDesc* conv, const Tensor& filter,
         const Tensor* bias)
      : flow_(flow),
        conv_(conv),
        filter_(filter),
        groups_(conv->attrs.at("groups").Get<int>()),
        axis_(conv->attrs.at("data_format") == "NHWC" ? 3 : 1),
        scales_(flow.Desc(result()).dims[axis_], 1),
        shifts_(scales_.size()) {
    if (bias != nullptr) {
      std::copy_n(bias->data<float>(), shifts_.size(), shifts_.begin());
    }
  }

  // Marks each absorbed operator by clearing its type, and adds new weights to
  // `constants`.
  void Run(std::vector<VarDesc>* constants) {
    bool has_folded = false;
    OpDesc* next = nullptr;
    while ((next = flow_.OnlyReader(result())) != nullptr &&
           (FoldBias(*next) || FoldBatchNorm(*next))) {
      Absorb(next, IsBatchNorm(next->type) ? "Y" : "Out");
      has_folded = true;
    }
    if (has_folded) AddWeights(constants);
    if (next == nullptr) return;
    const auto activation = AsActivation(next->type, [&](const char* name) {
      return next->attrs.at(name).Get<float>();
    });
    if (!activation) return;
    // Errors should name what the program says.
    conv_->origin += " (" + conv_->type + ")";
    conv_->type = IsTransposed(conv_->type) ? "activated_conv2d_transpose"
                                            : "activated_conv2d";
    conv_->attrs["activation"] = ToAttribute(*activation);
    Absorb(next, "Out");
  }

 private:
  std::string& result() const { return conv_->outputs.at("Output").front(); }

  void Absorb(OpDesc* op, const char* output) {
    result() = op->outputs.at(output).front();
    op->type.clear();
  }

  bool FoldBias(const OpDesc& op) {
    if (op.type != "elementwise_add") return false;
    const Tensor* bias = flow_.Constant(op, "Y");
    if (bias == nullptr || bias->dims().size() > 4) return false;
    const DDim& dims = bias->dims();
    const int axis = op.attrs.at("axis").Get<int>();
    const int along =
        axis_ - (axis == -1 || dims.size() == 4 ? 4 - dims.size() : axis);
    const bool is_by_channel = along >= 0 && along < dims.size() &&
                               dims[along] == bias->numel() &&
                               bias->numel() == std::ssize(shifts_);
    if (!is_by_channel && bias->numel() != 1) return false;
    for (size_t c = 0; c < shifts_.size(); ++c) {
      shifts_[c] += bias->data<float>()[is_by_channel ? c : 0];
    }
    return true;
  }

  bool FoldBatchNorm(const OpDesc& op) {
    if (!IsBatchNorm(op.type)) return false;
    const auto is_set = [&](const char* name) {
      return op.attrs.at(name).Get<bool>();
    };
    const Tensor* scale = flow_.Constant(op, "Scale");
    const Tensor* bias = flow_.Constant(op, "Bias");
    const Tensor* mean = flow_.Constant(op, "Mean");
    const Tensor* variance = flow_.Constant(op, "Variance");
    if (!(is_set("use_global_stats") ||
          (is_set("is_test") && !is_set("trainable_statistics"))) ||
        (op.attrs.at("data_layout") == "NHWC") != (axis_ == 3) ||
        scale == nullptr || bias == nullptr || mean == nullptr ||
        variance == nullptr) {
      return false;
    }
    for (const auto& [slot, names] : op.outputs) {
      if (slot != "Y" && flow_.IsRead(names.front())) return false;
    }
    const double epsilon = op.attrs.at("epsilon").Get<float>();
    for (size_t c = 0; c < scales_.size(); ++c) {
      const double factor = scale->data<float>()[c] /
                            std::sqrt(variance->data<float>()[c] + epsilon);
      scales_[c] *= factor;
      shifts_[c] = ((shifts_[c] - mean->data<float>()[c]) * factor) +
                   bias->data<float>()[c];
    }
    return true;
  }

  // The output channel of the filter's taps at [i, j].
  int64_t ChannelOf(int64_t i, int64_t j) const {
    const DDim& dims = filter_.dims();
    return IsTransposed(conv_->type) ? (i / (dims[0] / groups_) * dims[1]) + j
                                     : i;
  }

  void AddWeights(std::vector<VarDesc>* constants) {
    const DDim& dims = filter_.dims();
    const int64_t taps = dims[2] * dims[3];
    Tensor filter = filter_.CopyTo(CPUPlace());
    float* weight = filter.data<float>();
    for (int64_t pair = 0; pair < dims[0] * dims[1]; ++pair) {
      const double scale = scales_[ChannelOf(pair / dims[1], pair % dims[1])];
      for (const float* end = weight + taps; weight != end; ++weight) {
        *weight = static_cast<float>(*weight * scale);
      }
    }
    const auto add = [&](const char* slot, Tensor value) {
      std::string name = absl::StrCat(result(), "@", slot);
      while (flow_.Has(name)) name += '\'';
      conv_->inputs[slot] = {name};
      constants->push_back(VarDesc::Constant(name, std::move(value)));
    };
    add("Filter", std::move(filter));
    add("Bias",
        Tensor::FromVector({shifts_.size()},
                           std::vector<float>(shifts_.begin(), shifts_.end())));
  }

  const Dataflow& flow_;
  OpDesc* conv_;
  const Tensor& filter_;
  int groups_;
  int axis_;
  std::vector<double> scales_;
  std::vector<double> shifts_;
};

// The fused operators are the CPU's, and would take the work from a device.
bool RunsOnTheCpu(const OpDesc& op, Place place) {
  const auto info = GetOp(op.type);
  return place.is_cpu() ||
         std::ranges::none_of(info->kernels, [&](const KernelInfo& kernel) {
           return kernel.key.place_.device() == place.device();
         });
}

bool FuseConv(Program* program, Place place) {
  Block& block = program->main();
  const Dataflow flow(program);
  std::vector<VarDesc> constants;
  for (OpDesc& op : block.ops) {
    // Inference has checked the weights only if the result has a rank.
    if (!IsConv(op.type) || !RunsOnTheCpu(op, place) ||
        !flow.Desc(op.outputs.at("Output").front()).dims.has_rank()) {
      continue;
    }
    const bool has_bias = op.inputs.contains("Bias");
    const Tensor* filter = flow.Constant(op, "Filter");
    const Tensor* bias = has_bias ? flow.Constant(op, "Bias") : nullptr;
    if (filter != nullptr && (bias != nullptr || !has_bias)) {
      Fusion(flow, &op, *filter, bias).Run(&constants);
    }
  }
  block.vars.insert(block.vars.end(), constants.begin(), constants.end());
  return std::erase_if(block.ops,
                       [](const OpDesc& op) { return op.type.empty(); }) > 0;
}

REGISTER_PASS(fuse_conv, 500, FuseConv);

}  // namespace
}  // namespace oarlock
