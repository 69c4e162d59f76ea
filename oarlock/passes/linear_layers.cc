#include "oarlock/passes/linear_layers.h"

#include <algorithm>

#include "oarlock/operators/common/piecewise.h"

namespace oarlock {
namespace {

bool HasUsersKernel(const OpInfo& op, Place place) {
  return !place.is_cpu() &&
         std::ranges::any_of(op.kernels, [&](const KernelInfo& kernel) {
           return !kernel.is_built_in &&
                  kernel.key.place_.device() == place.device();
         });
}

// Error messages should name the operator that the user wrote.
std::string OriginOf(const OpDesc& op) {
  return op.origin + " (" + op.type + ")";
}

// Returns `op` as an activated_matmul, if its right operand is one matrix.
std::optional<OpDesc> AsMatmul(const Rewriter& rewriter, const OpDesc& op) {
  if (op.type == "activated_matmul") return op;
  const bool is_fc = op.type == "fc";
  const std::string& x = In(op, is_fc ? "Input" : "X");
  const std::string& y = In(op, is_fc ? "W" : "Y");
  const auto is = [&](const char* name, const Attribute& value) {
    return !op.attrs.contains(name) || op.attrs.at(name) == value;
  };
  const int last = rewriter.Dims(x).size() - 1;
  if (rewriter.Dims(y).size() != 2 || !is("trans_x", false) ||
      !is("transpose_X", false) || !is("alpha", 1.F) || !is("Alpha", 1.F) ||
      !is("Beta", 1.F) || !is("x_num_col_dims", last) ||
      !is("in_num_col_dims", last)) {
    return std::nullopt;
  }
  OpDesc matmul = {
      "activated_matmul",
      {{"X", {x}}, {"Y", {y}}},
      op.outputs,
      {{"trans_y", !is("trans_y", false) || !is("transpose_Y", false)}},
      OriginOf(op)};
  const char* addend = is_fc ? "Bias" : "Input";
  if (op.inputs.contains(addend)) {
    const DDim& dims = rewriter.Dims(In(op, addend));
    if (!dims.is_known() || dims != DDim{rewriter.Dims(y)[1]}) {
      return std::nullopt;
    }
    matmul.inputs["Bias"] = {In(op, addend)};
  }
  if (!is("activation_type", "")) {
    matmul.attrs["activation"] = ToAttribute(*AsActivation("relu", {}));
  }
  return matmul;
}

}  // namespace

int ChannelAxisOf(const Rewriter& rewriter, const OpDesc& layer) {
  if (layer.outputs.contains("Out")) {
    return rewriter.Dims(Out(layer)).size() - 1;
  }
  return layer.attrs.at("data_format") == "NHWC" ? 3 : 1;
}

std::optional<LinearLayer> LinearLayer::Of(const Rewriter& rewriter,
                                           const OpDesc& op, Place place) {
  const bool is_conv =
      rewriter.Is(op, {"conv2d", "depthwise_conv2d", "conv2d_transpose",
                       "depthwise_conv2d_transpose", "activated_conv2d",
                       "activated_conv2d_transpose"});
  const bool is_matmul = rewriter.Is(
      op, {"matmul_v2", "matmul", "mul", "fc", "addmm", "activated_matmul"});
  if (!is_conv && !is_matmul) return std::nullopt;
  // Inference has checked the weights only if the result has a rank.
  const std::string& result = Out(op, is_conv ? "Output" : "Out");
  if (!IsFloatTensor(rewriter, result) ||
      HasUsersKernel(rewriter.Info(op.type), place)) {
    return std::nullopt;
  }
  if (is_conv) {
    return LinearLayer{op, ChannelAxisOf(rewriter, op)};
  }
  std::optional<OpDesc> matmul = AsMatmul(rewriter, op);
  if (!matmul) return std::nullopt;
  matmul->note = op.note;
  return LinearLayer{*std::move(matmul), ChannelAxisOf(rewriter, op)};
}

std::optional<LinearLayer> LinearLayer::Producing(const Rewriter& rewriter,
                                                  const std::string& name,
                                                  Place place) {
  const OpDesc* op = rewriter.Producer(name);
  if (op == nullptr || rewriter.Reads(name) != 1) return std::nullopt;
  if (!rewriter.Is(*op,
                   {"quantized_conv2d", "quantized_matmul", "block_matmul"})) {
    return Of(rewriter, *op, place);
  }
  if (!IsFloatTensor(rewriter, name)) return std::nullopt;
  return LinearLayer{*op, ChannelAxisOf(rewriter, *op)};
}

bool LinearLayer::has_activation() const {
  return has_function() || (op.attrs.contains("activation") &&
                            ToActivation(op.attrs.at("activation")).kind !=
                                kernels::Activation::Kind::kIdentity);
}

void LinearLayer::Activate() {
  if (op.type.starts_with("activated_") || is_quantized()) return;
  op.origin = OriginOf(op);
  op.type = is_transposed() ? "activated_conv2d_transpose" : "activated_conv2d";
}

void LinearLayer::Replace(Rewriter& rewriter, OpDesc* absorbed,
                          const std::string& output) && {
  op.outputs.begin()->second = {output};
  rewriter.Replace(absorbed, std::move(op));
}

bool IsPointwise(const Rewriter& rewriter, const LinearLayer& conv) {
  if (conv.is_matmul() || conv.is_transposed() || conv.is_quantized()) {
    return false;
  }
  const auto all_are = [&](const char* name, int value) {
    return std::ranges::all_of(AttrOf<std::vector<int>>(conv.op, name),
                               [&](int item) { return item == value; });
  };
  return rewriter.Dims(In(conv.op, "Filter")).Slice(2, 4) == DDim{1, 1} &&
         AttrOf<int>(conv.op, "groups") == 1 && all_are("strides", 1) &&
         all_are("paddings", 0);
}

}  // namespace oarlock
