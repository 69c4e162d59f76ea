// Fuses a depthwise convolution with the 1x1 convolutions around it.

#include "absl/strings/ascii.h"
#include "oarlock/passes/linear_layers.h"

namespace oarlock {
namespace {

bool IsDepthwise(const Rewriter& rewriter, const LinearLayer& conv) {
  if (conv.is_matmul() || conv.is_transposed() || conv.has_residual()) {
    return false;
  }
  const DDim& filter = rewriter.Dims(In(conv.op, "Filter"));
  const int groups = AttrOf<int>(conv.op, "groups");
  return groups > 1 && filter[0] == groups && filter[1] == 1;
}

bool CanFuse(const Rewriter& rewriter, const LinearLayer& conv,
             const OpDesc& depthwise) {
  return IsPointwise(rewriter, conv) && !conv.op.inputs.contains("Gate") &&
         conv.op.attrs.at("data_format") == depthwise.attrs.at("data_format");
}

OpDesc AsSeparable(LinearLayer depthwise) {
  depthwise.Activate();
  depthwise.op.type = "separable_conv2d";
  depthwise.op.attrs.erase("sums_directly");
  return std::move(depthwise.op);
}

void AddLayer(const OpDesc& pointwise, const std::string& layer,
              OpDesc* separable) {
  const std::string prefix = absl::AsciiStrToLower(layer) + "_";
  for (const char* slot : {"Filter", "Bias"}) {
    if (pointwise.inputs.contains(slot)) {
      separable->inputs[layer + slot] = pointwise.inputs.at(slot);
    }
  }
  if (pointwise.attrs.contains("activation")) {
    separable->attrs[prefix + "activation"] = pointwise.attrs.at("activation");
  }
  for (const auto& [name, body] : pointwise.bodies) {
    separable->bodies[prefix + name] = body;
  }
}

void FuseExpansion(Rewriter& rewriter, const LinearLayer& depthwise,
                   OpDesc* op) {
  const auto expand =
      LinearLayer::Producing(rewriter, In(*op, "Input"), CPUPlace());
  if (!expand || !CanFuse(rewriter, *expand, *op) || expand->has_residual()) {
    return;
  }
  OpDesc separable = AsSeparable(depthwise);
  separable.inputs["Input"] = expand->op.inputs.at("Input");
  AddLayer(expand->op, "Expand", &separable);
  rewriter.Replace(op, std::move(separable));
}

void FuseProjection(Rewriter& rewriter, const LinearLayer& project,
                    OpDesc* op) {
  const std::string& input = In(*op, "Input");
  OpDesc separable;
  if (const OpDesc* begun =
          rewriter.FusibleProducer(input, {"separable_conv2d"})) {
    if (begun->inputs.contains("ProjectFilter") ||
        begun->inputs.contains("Residual")) {
      return;
    }
    separable = *begun;
  } else {
    const auto depthwise = LinearLayer::Producing(rewriter, input, CPUPlace());
    if (!depthwise || depthwise->is_quantized() ||
        !IsDepthwise(rewriter, *depthwise)) {
      return;
    }
    separable = AsSeparable(*depthwise);
  }
  if (!CanFuse(rewriter, project, separable)) return;
  AddLayer(*op, "Project", &separable);
  if (project.has_residual()) {
    separable.inputs["Residual"] = op->inputs.at("Residual");
  }
  separable.outputs = op->outputs;
  rewriter.Replace(op, std::move(separable));
}

bool FuseSeparable(Program* program, Place place) {
  Rewriter rewriter(program);
  if (!place.is_cpu()) return false;
  return rewriter.Run([&](OpDesc& op) {
    const auto conv = LinearLayer::Of(rewriter, op, place);
    if (!conv) return;
    if (IsDepthwise(rewriter, *conv)) {
      FuseExpansion(rewriter, *conv, &op);
    } else if (IsPointwise(rewriter, *conv)) {
      FuseProjection(rewriter, *conv, &op);
    }
  });
}

REGISTER_PASS(fuse_separable, 700, FuseSeparable);

}  // namespace
}  // namespace oarlock
