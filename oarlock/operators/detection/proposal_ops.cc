// The first stage of two-stage detectors.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

void AddPixelOffset(OpProtoAndCheckerMaker* maker) {
  maker
      ->AddAttr<bool>("pixel_offset",
                      "Whether coordinates count pixels, with both ends.")
      .SetDefault(true);
}

float ExtraPixel(const OpContext& ctx) {
  return ctx.Attr<bool>("pixel_offset") ? 1 : 0;
}

void Append(const Box& box, std::vector<float>* rows) {
  rows->insert(rows->end(), {box.left, box.top, box.right, box.bottom});
}

class ProposalsMaker : public DetectionMaker {
  void Declare() override {
    AddInput("Scores", "[images, anchors, height, width]").OfType("T");
    AddInput("BboxDeltas", "[images, anchors * 4, height, width]").OfType("T");
    AddInput("ImShape", "[images, 2]: each one's height and width.")
        .OfType("T");
    AddInput("Anchors", "[height, width, anchors, 4], or flattened.")
        .OfType("T");
    AddInput("Variances", "Likewise: the factors of the deltas.").OfType("T");
    AddOutput("RpnRois", "[proposals, 4], with a sequence per image.")
        .OfType("T");
    AddOutput("RpnRoiProbs", "[proposals, 1]").OfType("T");
    AddOutput("RpnRoisNum", "How many each image has.")
        .OfType(kTypes<int32_t>)
        .AsDispensable();
    AddAttr<int>("pre_nms_topN", "How many to look at; unless positive, all.")
        .SetDefault(6000);
    AddAttr<int>("post_nms_topN", "How many to keep; unless positive, all.")
        .SetDefault(1000);
    AddAttr<float>("nms_thresh",
                   "A greater overlap suppresses, if it is positive.")
        .SetDefault(0.5F);
    AddAttr<float>("min_size", "The least side, and at least 1.")
        .SetDefault(0.1F);
    AddAttr<float>("eta",
                   "Shrinks nms_thresh with each box kept, while above 0.5.")
        .SetDefault(1);
    AddPixelOffset(this);
    AddSample({{"Scores", {1, 2, 1, 3}},
               {"BboxDeltas", {1, 8, 1, 3}},
               {"ImShape", {1, 2}, {9, 9}},
               {"Anchors", {6, 4}},
               {"Variances", {6, 4}}});
    AddComment(
        "Decodes, clips and suppresses a region proposal network's boxes. An "
        "image without any gets one of zeros.");
  }
};

class ProposalsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = MatchInputDim(*ctx, "Scores", DDim::Unknown(4));
    dims[1] *= 4;
    dims = MatchInputDim(*ctx, "BboxDeltas", dims);
    MatchInputDim(*ctx, "ImShape", {dims[0], 2});
    for (const char* slot : {"Anchors", "Variances"}) {
      OARLOCK_ENFORCE(
          Compatible(ctx->GetInputDim(slot).numel(), dims.Slice(1, 4).numel()),
          errors::InvalidArgument(
              "%s must hold one box for each score of an image", slot));
    }
    ctx->SetOutputDim("RpnRois", {Dim(), 4});
    ctx->SetOutputDim("RpnRoiProbs", {Dim(), 1});
    ctx->SetOutputDim("RpnRoisNum", {dims[0]});
  }
};

Candidates Propose(const ExecutionContext& ctx, int64_t image) {
  const DDim& dims = ctx.Input("Scores")->dims();
  const int64_t anchors = dims[1];
  const int64_t cells = dims[2] * dims[3];
  const float* scores =
      ctx.Input("Scores")->data<float>() + (image * anchors * cells);
  const float* deltas =
      ctx.Input("BboxDeltas")->data<float>() + (image * anchors * cells * 4);
  const float* size = ctx.Input("ImShape")->data<float>() + (2 * image);
  const auto* priors = ctx.Input("Anchors")->data<float>();
  const auto* variances = ctx.Input("Variances")->data<float>();
  const auto limit = [&](const char* name) {
    return ctx.Attr<int>(name) > 0 ? ctx.Attr<int>(name) : -1;
  };

  Candidates ranked;
  for (int64_t i = 0; i < cells * anchors; ++i) {
    ranked.push_back({{}, scores[(i % anchors * cells) + (i / anchors)], i});
  }
  KeepBest(limit("pre_nms_topN"), &ranked);
  const float extra = ExtraPixel(ctx);
  const float most_growth = std::log(1000.0F / 16);
  for (auto& [box, score, i] : ranked) {
    const float* delta = deltas + (i % anchors * 4 * cells) + (i / anchors);
    const Box factors = Box::At(variances, i);
    box = Box::At(priors, i)
              .Shifted(factors.left * delta[0], factors.top * delta[cells],
                       std::min(factors.right * delta[2 * cells], most_growth),
                       std::min(factors.bottom * delta[3 * cells], most_growth),
                       extra)
              .Clipped(size[1] - extra, size[0] - extra);
  }
  const float least = std::max(ctx.Attr<float>("min_size"), 1.0F);
  std::erase_if(ranked, [&](const Candidate& next) {
    return !(next.box.width(extra) >= least && next.box.height(extra) >= least);
  });
  if (ranked.empty()) return Candidates(1);
  const auto threshold = ctx.Attr<float>("nms_thresh");
  if (threshold <= 0) return ranked;
  return Suppress(ranked, kernels::PaddleOverlap, threshold, extra,
                  ctx.Attr<float>("eta"), limit("post_nms_topN"));
}

class ProposalsKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    std::vector<float> boxes;
    std::vector<float> scores;
    std::vector<size_t> offsets = {0};
    for (int64_t image = 0; image < ctx.Input("Scores")->dims()[0]; ++image) {
      for (const Candidate& kept : Propose(ctx, image)) {
        Append(kept.box, &boxes);
        scores.push_back(kept.score);
      }
      offsets.push_back(scores.size());
    }
    SetRows(ctx.Output("RpnRois"), 4, boxes, offsets);
    SetRows(ctx.Output("RpnRoiProbs"), 1, scores, offsets);
    SetCounts(ctx.Output("RpnRoisNum"), offsets);
  }
};

class DistributeMaker : public DetectionMaker {
  void Declare() override {
    AddInput("FpnRois", "[boxes, 4]").OfType("T");
    AddRoisNum();
    AddOutput("MultiFpnRois", "Each level's boxes, with a sequence per image.")
        .OfType("T")
        .AsDuplicable();
    AddOutput("RestoreIndex",
              "[boxes, 1]: where each is once the levels are concatenated.")
        .OfType(kTypes<int32_t>);
    AddOutput("MultiLevelRoIsNum", "For each level, how many each image has.")
        .OfType(kTypes<int32_t>)
        .AsDuplicable()
        .AsDispensable();
    AddAttr<int>("min_level", "The first level.")
        .SetDefault(2)
        .EqualGreaterThan(0);
    AddAttr<int>("max_level", "The last level.")
        .SetDefault(5)
        .EqualGreaterThan(0);
    AddAttr<int>("refer_level", "That of a square of side refer_scale.")
        .SetDefault(4);
    AddAttr<int>("refer_scale", "Doubling it adds a level.")
        .SetDefault(224)
        .GreaterThan(0);
    AddPixelOffset(this);
    AddSample({{"FpnRois", {5, 4}}}, {{"max_level", 3}});
    AddComment(
        "Sorts boxes into the levels of a feature pyramid by their size.");
  }
};

class DistributeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Dim boxes = MatchInputDim(*ctx, "FpnRois", {Dim(), 4})[0];
    const int steps = ctx->Attr<int>("max_level") - ctx->Attr<int>("min_level");
    OARLOCK_ENFORCE(steps >= 0 && steps < 64,
                    errors::InvalidArgument("there must be 1 to 64 levels"));
    ctx->SetOutputsDim("MultiFpnRois", std::vector(steps + 1, DDim{Dim(), 4}));
    ctx->SetOutputsDim("MultiLevelRoIsNum",
                       std::vector(steps + 1, DDim{Dim()}));
    ctx->SetOutputDim("RestoreIndex", {boxes, 1});
  }
};

class DistributeKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const auto* boxes = ctx.Input("FpnRois")->data<float>();
    const std::vector<size_t> images = ImageOffsets(ctx, *ctx.Input("FpnRois"));
    const int64_t first = ctx.Attr<int>("min_level");
    std::vector<int64_t> levels(images.back());
    for (int64_t i = 0; i < std::ssize(levels); ++i) {
      const float side = std::sqrt(Box::At(boxes, i).area(ExtraPixel(ctx)));
      const float level =
          std::log2((side / static_cast<float>(ctx.Attr<int>("refer_scale"))) +
                    1e-6F) +
          static_cast<float>(ctx.Attr<int>("refer_level"));
      levels[i] = std::clamp<int64_t>(Cast<int64_t>(std::floor(level)), first,
                                      ctx.Attr<int>("max_level"));
    }

    auto* restore = ctx.Output("RestoreIndex")->data<int32_t>();
    int32_t position = 0;
    const auto outputs = ctx.MultiOutput("MultiFpnRois");
    const auto counts = ctx.MultiOutput("MultiLevelRoIsNum");
    for (int64_t level = 0; level < std::ssize(outputs); ++level) {
      std::vector<float> rows;
      std::vector<size_t> offsets = {0};
      for (size_t image = 1; image < images.size(); ++image) {
        for (size_t i = images[image - 1]; i < images[image]; ++i) {
          if (levels[i] != first + level) continue;
          Append(Box::At(boxes, static_cast<int64_t>(i)), &rows);
          restore[i] = position++;
        }
        offsets.push_back(rows.size() / 4);
      }
      SetRows(outputs[level], 4, rows, offsets);
      if (!counts.empty()) SetCounts(counts[level], offsets);
    }
  }
};

class CollectMaker : public DetectionMaker {
  void Declare() override {
    AddInput("MultiLevelRois", "[boxes, 4] for each level.")
        .OfType("T")
        .AsDuplicable();
    AddInput("MultiLevelScores", "[boxes, 1] for each level.")
        .OfType("T")
        .AsDuplicable();
    AddInput(
        "MultiLevelRoIsNum",
        "For each level, how many each image has. Without it, their LoD tells.")
        .OfType(kTypes<int32_t>)
        .AsDuplicable()
        .AsDispensable();
    AddOutput("FpnRois", "The best boxes, by image and then by score.")
        .OfType("T");
    AddOutput("RoisNum", "How many each image has.")
        .OfType(kTypes<int32_t>)
        .AsDispensable();
    AddAttr<int>("post_nms_topN", "How many to keep, of all images together.")
        .EqualGreaterThan(0);
    AddSample({{"MultiLevelRois", {5, 4}}, {"MultiLevelScores", {5, 1}}},
              {{"post_nms_topN", 3}});
    AddComment("Merges the boxes of a feature pyramid's levels.");
  }
};

class CollectOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto boxes = ctx->GetInputsDim("MultiLevelRois");
    const auto scores = ctx->GetInputsDim("MultiLevelScores");
    const size_t counts = ctx->GetInputsDim("MultiLevelRoIsNum").size();
    OARLOCK_ENFORCE(
        scores.size() == boxes.size() &&
            (counts == 0 || counts == boxes.size()),
        errors::InvalidArgument("the inputs differ in their number of levels"));
    for (size_t i = 0; i < boxes.size(); ++i) {
      OARLOCK_ENFORCE(
          Compatible(boxes[i], {Dim(), 4}) &&
              Compatible(scores[i], {boxes[i][0], 1}),
          errors::InvalidArgument("level %d has boxes of %s and scores of %s",
                                  i, boxes[i], scores[i]));
    }
    ctx->SetOutputDim("FpnRois", {Dim(), 4});
    ctx->SetOutputDim("RoisNum", {Dim()});
  }
};

class CollectKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    struct Proposal {
      float score;
      size_t image;
      Box box;
    };
    const auto boxes = ctx.MultiInput("MultiLevelRois");
    const auto counts = ctx.MultiInput("MultiLevelRoIsNum");
    std::vector<Proposal> all;
    std::vector<size_t> offsets = {0};
    for (size_t level = 0; level < boxes.size(); ++level) {
      const auto* scores =
          ctx.MultiInput("MultiLevelScores")[level]->data<float>();
      const auto rows =
          ImageOffsets(*boxes[level], counts.empty() ? nullptr : counts[level]);
      offsets.resize(std::max(offsets.size(), rows.size()));
      for (size_t image = 0; image + 1 < rows.size(); ++image) {
        for (size_t i = rows[image]; i < rows[image + 1]; ++i) {
          all.push_back(
              {std::isnan(scores[i]) ? -INFINITY : scores[i], image,
               Box::At(boxes[level]->data<float>(), static_cast<int64_t>(i))});
        }
      }
    }
    // Of equal scores, Paddle puts the last first.
    std::ranges::reverse(all);
    std::ranges::stable_sort(all, std::greater(), &Proposal::score);
    all.resize(std::min<size_t>(all.size(), ctx.Attr<int>("post_nms_topN")));
    std::ranges::stable_sort(all, {}, &Proposal::image);
    std::vector<float> rows;
    for (const Proposal& proposal : all) {
      Append(proposal.box, &rows);
      ++offsets[proposal.image + 1];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    SetRows(ctx.Output("FpnRois"), 4, rows, offsets);
    SetCounts(ctx.Output("RoisNum"), offsets);
  }
};

OpVersionDesc PixelOffsetAdded() {
  return OpVersionDesc().NewAttr("pixel_offset", "The extra pixel.", true);
}

REGISTER_OPERATOR(generate_proposals_v2, ProposalsOp, ProposalsMaker);
REGISTER_OP_CPU_KERNEL(generate_proposals_v2, ProposalsKernel);
REGISTER_OP_VERSION(generate_proposals_v2)
    .AddCheckpoint("Added pixel_offset.", PixelOffsetAdded());
REGISTER_OPERATOR(collect_fpn_proposals, CollectOp, CollectMaker);
REGISTER_OP_CPU_KERNEL(collect_fpn_proposals, CollectKernel);
REGISTER_OP_VERSION(collect_fpn_proposals)
    .AddCheckpoint("Added the counts.",
                   OpVersionDesc()
                       .NewInput("MultiLevelRoIsNum", "Of the inputs.")
                       .NewOutput("RoisNum", "Of the output."));
REGISTER_OPERATOR(distribute_fpn_proposals, DistributeOp, DistributeMaker);
REGISTER_OP_CPU_KERNEL(distribute_fpn_proposals, DistributeKernel);
REGISTER_OP_VERSION(distribute_fpn_proposals)
    .AddCheckpoint("Added the counts.",
                   OpVersionDesc()
                       .NewInput("RoisNum", "Of the input.")
                       .NewOutput("MultiLevelRoIsNum", "Of the outputs."))
    .AddCheckpoint("Added pixel_offset.", PixelOffsetAdded());

}  // namespace
}  // namespace oarlock
