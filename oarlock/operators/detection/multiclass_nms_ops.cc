// Non-maximum suppression per class, into rows of label, score and box.

#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/operators/detection/detection.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock {
namespace {

class ByClassMaker : public DetectionMaker {
 protected:
  void AddCommon(const char* boxes, const char* scores) {
    AddInput("BBoxes", boxes).OfType("T");
    AddInput("Scores", scores).OfType("T");
    AddOutput(
        "Out",
        "[detections, 6]: label, score and box, with a sequence per image.")
        .OfType("T");
    AddAttr<int>("background_label", "A class to leave out, or -1.")
        .SetDefault(0);
    AddAttr<float>("score_threshold", "Only higher scores count.");
    AddAttr<int>("nms_top_k", "How many of a class to look at; -1 for all.");
    AddAttr<int>("keep_top_k", "How many of an image to keep; -1 for all.");
    AddNormalizedAttr("normalized");
    AddSample({{"BBoxes", {2, 5, 4}}, {"Scores", {2, 3, 5}}},
              {{"score_threshold", 0}, {"nms_top_k", 4}, {"keep_top_k", 5}});
  }
  void AddInts(const char* name, const char* comment) {
    AddOutput(name, comment).OfType(kTypes<int32_t>).AsDispensable();
  }
  void AddIndex() {
    AddInts("Index", "[detections, 1]: which of all the boxes each is.");
  }
};

template <int kVersion>
class MulticlassMaker : public ByClassMaker {
  void Declare() override {
    AddCommon("[images, boxes, 4], or [boxes, classes, 4].",
              "[images, classes, boxes], or [boxes, classes].");
    if (kVersion >= 2) AddIndex();
    if (kVersion >= 3) {
      AddRoisNum();
      AddInts("NmsRoisNum", "How many each image has.");
    }
    AddAttr<float>("nms_threshold", "A greater overlap suppresses.")
        .SetDefault(0.3F);
    AddAttr<float>("nms_eta",
                   "Shrinks it with each box kept, while it is above 0.5.")
        .SetDefault(1);
    AddComment(kVersion == 1 ? "Greedy non-maximum suppression by class. "
                               "Without detections, Out is [[-1]]."
                             : "Greedy non-maximum suppression by class.");
  }
};

class MatrixMaker : public ByClassMaker {
  void Declare() override {
    AddCommon("[images, boxes, 4]", "[images, classes, boxes]");
    AddIndex();
    AddInts("RoisNum", "How many each image has.");
    AddAttr<float>("post_threshold", "Only higher decayed scores are kept.")
        .SetDefault(0);
    AddAttr<bool>("use_gaussian", "Whether the decay is Gaussian, not linear.")
        .SetDefault(false);
    AddAttr<float>("gaussian_sigma", "Its steepness.").SetDefault(2);
    AddComment(
        "Matrix NMS: decays each score by its overlaps with better boxes.");
  }
};

bool IsMatrix(const OpContext& ctx) { return ctx.HasAttr("use_gaussian"); }
const char* CountsSlot(const OpContext& ctx) {
  return IsMatrix(ctx) ? "RoisNum" : "NmsRoisNum";
}

class ByClassOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    Dim images;
    if (ctx->GetInputDim("Scores").size() == 2 && !IsMatrix(*ctx)) {
      const DDim scores = ctx->GetInputDim("Scores");
      MatchInputDim(*ctx, "BBoxes", {scores[0], scores[1], 4});
    } else {
      const DDim scores = MatchInputDim(*ctx, "Scores", DDim::Unknown(3));
      images = MatchInputDim(*ctx, "BBoxes", {scores[0], scores[2], 4})[0];
    }
    ctx->SetOutputDim(
        "Out", {Dim(), ctx->Type() == "multiclass_nms" ? Dim() : Dim(6)});
    if (ctx->HasOutput("Index")) ctx->SetOutputDim("Index", {Dim(), 1});
    if (ctx->HasOutput(CountsSlot(*ctx))) {
      ctx->SetOutputDim(CountsSlot(*ctx), {images});
    }
  }
};

Candidates Decayed(const ExecutionContext& ctx, const Candidates& ranked,
                   float extra) {
  const bool is_gaussian = ctx.Attr<bool>("use_gaussian");
  const auto sigma = ctx.Attr<float>("gaussian_sigma");
  const auto least = ctx.Attr<float>("post_threshold");
  // How much each is itself overlapped by a better one.
  std::vector<float> worst(ranked.size());
  Candidates kept;
  for (size_t i = 0; i < ranked.size(); ++i) {
    float decay = 1;
    ThrowIfCancelled();
    for (size_t j = 0; j < i; ++j) {
      const float overlap = PaddleOverlap(ranked[i].box, ranked[j].box, extra);
      worst[i] = std::max(worst[i], overlap);
      decay = std::min(
          decay,
          is_gaussian
              ? std::exp(((worst[j] * worst[j]) - (overlap * overlap)) * sigma)
              : (1 - overlap) / (1 - worst[j]));
    }
    if (decay * ranked[i].score > least) {
      kept.emplace_back(ranked[i]).score *= decay;
    }
  }
  return kept;
}

// Reads both forms of the inputs. A candidate's index is that of its score.
class Detections {
 public:
  explicit Detections(const ExecutionContext& ctx)
      : ctx_(ctx),
        dims_(ctx.Input("Scores")->dims()),
        classes_(dims_[1]),
        is_batch_(dims_.size() == 3) {
    if (!is_batch_) offsets_ = ImageOffsets(ctx, *ctx.Input("BBoxes"));
  }

  int64_t images() const {
    return is_batch_ ? int64_t{dims_[0]} : std::ssize(offsets_) - 1;
  }
  int64_t LabelOf(int64_t index) const {
    return (is_batch_ ? index / dims_[2] : index) % classes_;
  }
  int64_t BoxOf(int64_t index) const {
    return is_batch_
               ? (index / dims_[2] / classes_ * dims_[2]) + (index % dims_[2])
               : index;
  }

  Candidates Of(int64_t image) const {
    Candidates all;
    for (int64_t label = 0; label < classes_; ++label) {
      if (label == ctx_.Attr<int>("background_label")) continue;
      const Candidates kept = OfClass(image, label);
      all.insert(all.end(), kept.begin(), kept.end());
    }
    KeepBest(ctx_.Attr<int>("keep_top_k"), &all);
    if (IsMatrix(ctx_)) return all;
    if (!is_batch_) std::ranges::sort(all, {}, &Candidate::index);
    std::ranges::stable_sort(
        all, {}, [&](const Candidate& kept) { return LabelOf(kept.index); });
    return all;
  }

 private:
  Candidates OfClass(int64_t image, int64_t label) const {
    const auto* boxes = ctx_.Input("BBoxes")->data<float>();
    const auto* scores = ctx_.Input("Scores")->data<float>();
    const auto least = ctx_.Attr<float>("score_threshold");
    const auto row = [&](int64_t i) {
      return static_cast<int64_t>(offsets_[i]) * classes_;
    };
    const int64_t first = is_batch_ ? ((image * classes_) + label) * dims_[2]
                                    : row(image) + label;
    const int64_t end = is_batch_ ? first + dims_[2] : row(image + 1);
    Candidates ranked;
    for (int64_t i = first; i < end; i += is_batch_ ? 1 : classes_) {
      if (scores[i] > least) {
        ranked.push_back({Box::At(boxes, BoxOf(i)), scores[i], i});
      }
    }
    KeepBest(ctx_.Attr<int>("nms_top_k"), &ranked);
    const float extra = ctx_.Attr<bool>("normalized") ? 0 : 1;
    if (IsMatrix(ctx_)) return Decayed(ctx_, ranked, extra);
    return Suppress(ranked, kernels::PaddleOverlap,
                    ctx_.Attr<float>("nms_threshold"), extra,
                    ctx_.Attr<float>("nms_eta"));
  }

  const ExecutionContext& ctx_;
  DDim dims_;
  int64_t classes_;
  bool is_batch_;
  std::vector<size_t> offsets_;
};

class ByClassKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Detections detections(ctx);
    std::vector<float> rows;
    std::vector<int32_t> indices;
    std::vector<size_t> offsets = {0};
    for (int64_t image = 0; image < detections.images(); ++image) {
      for (const auto& [box, score, index] : detections.Of(image)) {
        rows.insert(rows.end(),
                    {static_cast<float>(detections.LabelOf(index)), score,
                     box.left, box.top, box.right, box.bottom});
        indices.push_back(static_cast<int32_t>(detections.BoxOf(index)));
      }
      offsets.push_back(indices.size());
    }
    if (rows.empty() && ctx.Type() == "multiclass_nms") {
      SetRows<float>(ctx.Output("Out"), 1, {-1}, {0, 1});
      return;
    }
    SetRows(ctx.Output("Out"), 6, rows, offsets);
    if (ctx.HasOutput("Index")) {
      SetRows(ctx.Output("Index"), 1, indices, offsets);
    }
    if (ctx.HasOutput(CountsSlot(ctx))) {
      SetCounts(ctx.Output(CountsSlot(ctx)), offsets);
    }
  }
};

REGISTER_OPERATOR(multiclass_nms, ByClassOp, MulticlassMaker<1>);
REGISTER_OP_CPU_KERNEL(multiclass_nms, ByClassKernel);
REGISTER_OPERATOR(multiclass_nms2, ByClassOp, MulticlassMaker<2>);
REGISTER_OP_CPU_KERNEL(multiclass_nms2, ByClassKernel);
REGISTER_OPERATOR(multiclass_nms3, ByClassOp, MulticlassMaker<3>);
REGISTER_OP_CPU_KERNEL(multiclass_nms3, ByClassKernel);
REGISTER_OPERATOR(matrix_nms, ByClassOp, MatrixMaker);
REGISTER_OP_CPU_KERNEL(matrix_nms, ByClassKernel);
REGISTER_OP_VERSION(matrix_nms)
    .AddCheckpoint("Added RoisNum.",
                   OpVersionDesc().NewOutput("RoisNum", "The counts."));

}  // namespace
}  // namespace oarlock
