// Boxes against other boxes: encoding, decoding and overlap.

#include <cmath>
#include <string>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

class BoxCoderMaker : public DetectionMaker {
  void Declare() override {
    AddInput("PriorBox", "[priors, 4]").OfType("T");
    AddInput("PriorBoxVar", "Like PriorBox; overrides `variance`.")
        .OfType("T")
        .AsDispensable();
    AddInput("TargetBox",
             "[rows, 4] to encode, or [rows, columns, 4] to decode.")
        .OfType("T");
    AddOutput("OutputBox",
              "[rows, columns, 4]; in encoding, a column per prior.")
        .OfType("T");
    AddAttr<std::string>("code_type", "Which way to go.")
        .SetDefault("encode_center_size")
        .InEnum({"encode_center_size", "decode_center_size"});
    AddNormalizedAttr("box_normalized");
    AddAttr<int>("axis",
                 "In decoding, 0 gives each column a prior, and 1 each row.")
        .SetDefault(0)
        .InEnum({0, 1});
    AddAttr<std::vector<float>>("variance",
                                "Four factors of the codes, or none.")
        .SetDefault({});
    AddSample({{"PriorBox", {2, 4}}, {"TargetBox", {3, 2, 4}}},
              {{"code_type", "decode_center_size"}});
    AddComment(
        "Turns boxes into their shifts and log scales from prior boxes, or "
        "back.");
  }
};

bool Encodes(const OpContext& ctx) {
  return ctx.Attr<std::string>("code_type") == "encode_center_size";
}

class BoxCoderOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim priors = MatchInputDim(*ctx, "PriorBox", {Dim(), 4});
    if (ctx->HasInput("PriorBoxVar")) {
      MatchInputDim(*ctx, "PriorBoxVar", priors);
    }
    const size_t factors = ctx->Attr<std::vector<float>>("variance").size();
    OARLOCK_ENFORCE(
        factors == 0 || factors == 4,
        errors::InvalidArgument("variance must hold 4 numbers or none"));
    DDim out = {Dim(), priors[0], 4};
    if (Encodes(*ctx)) {
      out[0] = MatchInputDim(*ctx, "TargetBox", {Dim(), 4})[0];
    } else {
      if (ctx->Attr<int>("axis") == 1) std::swap(out[0], out[1]);
      out = MatchInputDim(*ctx, "TargetBox", out);
    }
    ctx->SetOutputDim("OutputBox", out);
    ctx->ShareLoD("TargetBox", "OutputBox");
  }
};

Box Encode(const Box& target, const Box& prior, const Box& variance,
           float extra) {
  const float w = prior.width(extra);
  const float h = prior.height(extra);
  return {(((target.left + target.right) / 2) - (prior.left + (w / 2))) / w /
              variance.left,
          (((target.top + target.bottom) / 2) - (prior.top + (h / 2))) / h /
              variance.top,
          std::log(std::abs(target.width(extra) / w)) / variance.right,
          std::log(std::abs(target.height(extra) / h)) / variance.bottom};
}

Box Decode(const Box& code, const Box& prior, const Box& variance,
           float extra) {
  return prior.Shifted(variance.left * code.left, variance.top * code.top,
                       variance.right * code.right,
                       variance.bottom * code.bottom, extra);
}

class BoxCoderKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto* priors = ctx.Input("PriorBox")->data<float>();
    const auto* targets = ctx.Input("TargetBox")->data<float>();
    const Tensor* variances = ctx.Input("PriorBoxVar");
    const auto& factors = ctx.Attr<std::vector<float>>("variance");
    const Box usual =
        factors.empty() ? Box{1, 1, 1, 1} : Box::At(factors.data(), 0);
    const bool encodes = Encodes(ctx);
    const bool by_row = !encodes && ctx.Attr<int>("axis") == 1;
    const float extra = ctx.Attr<bool>("box_normalized") ? 0 : 1;
    Tensor* output = ctx.Output("OutputBox");
    const int64_t columns = output->dims()[1];
    const int64_t count = output->numel() / 4;
    auto* out = output->data<float>();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t prior = by_row ? i / columns : i % columns;
      out = (encodes ? Encode : Decode)(
                Box::At(targets, encodes ? i / columns : i),
                Box::At(priors, prior),
                variances == nullptr ? usual
                                     : Box::At(variances->data<float>(), prior),
                extra)
                .WriteTo(out);
    }
  }
};

class IouMaker : public DetectionMaker {
  void Declare() override {
    AddInput("X", "[rows, 4]").OfType("T");
    AddInput("Y", "[columns, 4]").OfType("T");
    AddOutput("Out", "[rows, columns]").OfType("T");
    AddNormalizedAttr("box_normalized");
    AddSample({{"X", {2, 4}}, {"Y", {3, 4}}});
    AddComment("The intersection over union of each pair of boxes.");
  }
};

class IouOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {MatchInputDim(*ctx, "X", {Dim(), 4})[0],
                              MatchInputDim(*ctx, "Y", {Dim(), 4})[0]});
    ctx->ShareLoD("X", "Out");
  }
};

class IouKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto* x = ctx.Input("X")->data<float>();
    const auto* y = ctx.Input("Y")->data<float>();
    const float extra = ctx.Attr<bool>("box_normalized") ? 0 : 1;
    Tensor* out = ctx.Output("Out");
    const int64_t columns = out->dims()[1];
    for (int64_t i = 0, count = out->numel(); i < count; ++i) {
      out->data<float>()[i] =
          Overlap(Box::At(x, i / columns), Box::At(y, i % columns), extra);
    }
  }
};

class BoxClipMaker : public DetectionMaker {
  void Declare() override {
    AddInput("Input", "[boxes, ..., 4]. Its LoD tells each image's rows.")
        .OfType("T");
    AddInput("ImInfo",
             "[images, 3]: the height, the width and the scale of each.")
        .OfType("T");
    AddOutput("Output", "Like Input.").OfType("T");
    AddSample({{"Input", {5, 4}}, {"ImInfo", {1, 3}, {6, 8, 2}}});
    AddComment("Moves corners into their image, as it was before its scaling.");
  }
};

class BoxClipOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = ctx->GetInputDim("Input");
    OARLOCK_ENFORCE(
        dims.size() > 1 && Compatible(dims[dims.size() - 1], Dim(4)),
        errors::InvalidArgument("Input must be [boxes, ..., 4], but is %s",
                                dims));
    MatchInputDim(*ctx, "ImInfo", {Dim(), 3});
    ctx->SetOutputDim("Output", dims);
    ctx->ShareLoD("Input", "Output");
  }
};

class BoxClipKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& boxes = *ctx.Input("Input");
    const std::vector<size_t> rows = ImageOffsets(boxes, nullptr);
    const int64_t images = ctx.Input("ImInfo")->dims()[0];
    OARLOCK_ENFORCE_LT(std::ssize(rows), images + 2,
                       errors::InvalidArgument("ImInfo has %d of the %d images",
                                               images, rows.size() - 1));
    if (boxes.numel() == 0) return;
    const size_t width = boxes.numel() / boxes.dims()[0];
    const auto* in = boxes.data<float>();
    auto* out = ctx.Output("Output")->data<float>();
    for (size_t image = 0; image + 1 < rows.size(); ++image) {
      const float* info = ctx.Input("ImInfo")->data<float>() + (3 * image);
      for (size_t i = rows[image] * width; i < rows[image + 1] * width; ++i) {
        const float last = std::round(info[1 - (i % 2)] / info[2]) - 1;
        out[i] = std::max(std::min(in[i], last), 0.F);
      }
    }
  }
};

REGISTER_OPERATOR(box_clip, BoxClipOp, BoxClipMaker);
REGISTER_OP_CPU_KERNEL(box_clip, BoxClipKernel);
REGISTER_OPERATOR(box_coder, BoxCoderOp, BoxCoderMaker);
REGISTER_OP_CPU_KERNEL(box_coder, BoxCoderKernel);
REGISTER_OPERATOR(iou_similarity, IouOp, IouMaker);
REGISTER_OP_CPU_KERNEL(iou_similarity, IouKernel);

}  // namespace
}  // namespace oarlock
