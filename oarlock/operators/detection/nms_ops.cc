// Non-maximum suppression that gives only the indices of what it keeps.

#include <algorithm>
#include <limits>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

class NmsMaker : public DetectionMaker {
  void Declare() override {
    AddInput("Boxes", "[boxes, 4], the best first.").OfType("T");
    AddOutput("KeepBoxesIdxs", "Those that are kept.").OfType(kTypes<int64_t>);
    AddAttr<float>("iou_threshold", "A greater overlap suppresses.")
        .SetDefault(1);
    AddSample({{"Boxes", {5, 4}}});
    AddComment("Greedy non-maximum suppression of boxes that are in order.");
  }
};

class NmsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(*ctx, "Boxes", {Dim(), 4});
    ctx->SetOutputDim("KeepBoxesIdxs", {Dim()});
  }
};

class NmsKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& boxes = *ctx.Input("Boxes");
    Candidates ranked;
    for (int64_t i = 0; i < boxes.dims()[0]; ++i) {
      ranked.push_back({Box::At(boxes.data<float>(), i), 0, i});
    }
    const Candidates kept =
        Suppress(ranked, kernels::Overlap, ctx.Attr<float>("iou_threshold"), 0);
    std::ranges::transform(
        kept,
        ctx.Output("KeepBoxesIdxs")
            ->mutable_data<int64_t>({kept.size()}, CPUPlace()),
        &Candidate::index);
  }
};

constexpr auto kSettings =
    std::to_array({"MaxPerClass", "IouThreshold", "ScoreThreshold"});

class BatchedNmsMaker : public DetectionMaker {
  void Declare() override {
    AddInput("Boxes", "[images, boxes, 4]: any two opposite corners.")
        .OfType("T");
    AddInput("Scores", "[images, classes, boxes]").OfType("T");
    AddInput(kSettings[0],
             "One element: how many to keep of each class; 0 by default.")
        .OfType(kTypes<int64_t>)
        .AsDispensable();
    AddInput(kSettings[1],
             "One element: a greater overlap suppresses; 0 by default.")
        .OfType("T")
        .AsDispensable();
    AddInput(kSettings[2], "One element: only higher scores count.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Out", "[kept, 3]: the image, the class and the box.")
        .OfType(kTypes<int64_t>);
    AddAttr<bool>("center_point_box",
                  "Whether a box is a centre and a size instead.")
        .SetDefault(false);
    AddSample({{"Boxes", {2, 5, 4}},
               {"Scores", {2, 3, 5}},
               {"MaxPerClass", {1}, {3}}});
    AddComment(
        "Greedy non-maximum suppression by class, with settings that a run can "
        "compute.");
  }
};

class BatchedNmsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim scores = MatchInputDim(*ctx, "Scores", DDim::Unknown(3));
    MatchInputDim(*ctx, "Boxes", {scores[0], scores[2], 4});
    for (const char* slot : kSettings) CheckOneElement(*ctx, slot);
    ctx->SetOutputDim("Out", {Dim(), 3});
  }
};

Box Upright(const Box& box, bool is_centred) {
  if (is_centred) return Box::Around(box.left, box.top, box.right, box.bottom);
  return {std::min(box.left, box.right), std::min(box.top, box.bottom),
          std::max(box.left, box.right), std::max(box.top, box.bottom)};
}

class BatchedNmsKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto setting = [&]<typename T>(int index, T fallback) {
      const Tensor* given = ctx.Input(kSettings[index]);
      return given == nullptr ? fallback : *given->data<T>();
    };
    const int64_t most = std::max<int64_t>(setting(0, int64_t{0}), 0);
    const float least = setting(2, -std::numeric_limits<float>::infinity());
    const bool is_centred = ctx.Attr<bool>("center_point_box");
    const auto* boxes = ctx.Input("Boxes")->data<float>();
    const auto* score = ctx.Input("Scores")->data<float>();
    const DDim& dims = ctx.Input("Scores")->dims();
    std::vector<int64_t> rows;
    for (int64_t group = 0; dims[2] > 0 && group < dims[0] * dims[1]; ++group) {
      const int64_t image = group / dims[1];
      Candidates ranked;
      for (int64_t i = 0; i < dims[2]; ++i, ++score) {
        if (*score > least) {
          ranked.push_back(
              {Upright(Box::At(boxes, (image * dims[2]) + i), is_centred),
               *score, i});
        }
      }
      KeepBest(-1, &ranked);
      for (const Candidate& kept :
           Suppress(ranked, kernels::Overlap, setting(1, 0.0F), 0, 1, most)) {
        rows.insert(rows.end(), {image, group % dims[1], kept.index});
      }
    }
    SetRows(ctx.Output("Out"), 3, rows);
  }
};

REGISTER_OPERATOR(nms, NmsOp, NmsMaker);
REGISTER_OP_CPU_KERNEL(nms, NmsKernel);
REGISTER_OPERATOR(batched_nms, BatchedNmsOp, BatchedNmsMaker);
REGISTER_OP_CPU_KERNEL(batched_nms, BatchedNmsKernel);

}  // namespace
}  // namespace oarlock
