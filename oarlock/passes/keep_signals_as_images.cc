// A 1-D convolution runs on an image one pixel high. This leaves its result in
// that form through the elementwise operators up to the next one, so that they
// fuse, and the channels stay last.

#include <algorithm>

#include "oarlock/operators/elementwise/element_function.h"
#include "oarlock/passes/patterns.h"
#include "oarlock/passes/windows.h"

namespace oarlock {
namespace {

constexpr int kHeight = 2;

class SignalLifter {
 public:
  explicit SignalLifter(Rewriter* rewriter) : rewriter_(*rewriter) {}

  void Visit(OpDesc* op) {
    if (!op->outputs.contains("Out") || op->outputs.at("Out").size() != 1 ||
        !rewriter_.GivesOnly(*op, Out(*op)) ||
        !IsFloatTensor(rewriter_, Out(*op)) ||
        rewriter_.Var(Out(*op)).lod_level > 0) {
      return;
    }
    if (rewriter_.Is(*op, {"unsqueeze2"})) {
      const std::optional<std::string> image = ImageBehind(In(*op));
      if (!image || op->inputs.size() != 1 ||
          AttrOf<std::vector<int64_t>>(*op, "axes") !=
              std::vector<int64_t>{kHeight}) {
        return;
      }
      rewriter_.Forward(Out(*op), *image);
      rewriter_.RemoveIfDead(op);
    } else if (MayLift(*op)) {
      Lift(op);
    }
  }

 private:
  // The image that `signal` is the one row of.
  std::optional<std::string> ImageBehind(const std::string& signal) const {
    const std::optional<Window> row = WindowOf(rewriter_, signal);
    if (!row || row->axis != kHeight || rewriter_.Dims(signal).size() != 3) {
      return std::nullopt;
    }
    const DDim& dims = rewriter_.Dims(row->source);
    return dims.size() == 4 && dims[kHeight] == 1 ? std::optional(row->source)
                                                  : std::nullopt;
  }

  bool MayLift(const OpDesc& op) const {
    if (!rewriter_.Info(op.type).is_built_in || op.outputs.size() != 1 ||
        rewriter_.Dims(Out(op)).size() != 3 ||
        (op.attrs.contains("axis") && op.attrs.at("axis") != -1)) {
      return false;
    }
    bool follows_image = false;
    for (const auto& [slot, names] : op.inputs) {
      if ((slot != "X" && slot != "Y") || names.size() != 1 ||
          !IsFloatTensor(rewriter_, names[0])) {
        return false;
      }
      const DDim& dims = rewriter_.Dims(names[0]);
      if (dims.size() != 3 && dims.numel() != 1) return false;
      follows_image |= ImageBehind(names[0]).has_value();
    }
    return follows_image && IsChainable(op.type, DataType::kFloat32);
  }

  VarDesc ImageLike(const std::string& signal) const {
    const DDim& dims = rewriter_.Dims(signal);
    return {signal, DataType::kFloat32, {dims[0], dims[1], 1, dims[2]}};
  }

  std::string AsImage(const OpDesc& reader, const std::string& signal) {
    if (rewriter_.Dims(signal).numel() == 1) return signal;
    if (std::optional<std::string> image = ImageBehind(signal)) return *image;
    const VarDesc like = ImageLike(signal);
    if (const Tensor* constant = rewriter_.Floats(signal)) {
      const std::span<const float> elements = ElementsOf(*constant);
      return rewriter_.AddConstant(
          signal, Tensor::FromVector(like.dims, std::vector(elements.begin(),
                                                            elements.end())));
    }
    return rewriter_.AddBefore(reader,
                               {"unsqueeze2",
                                {{"X", {signal}}},
                                {},
                                {{"axes", std::vector<int64_t>{kHeight}}}},
                               like);
  }

  void Lift(OpDesc* op) {
    if (rewriter_.Dims(Out(*op)).numel() == 1) return;
    OpDesc lifted = *op;
    for (auto& [slot, names] : lifted.inputs) names[0] = AsImage(*op, names[0]);
    const std::string image =
        rewriter_.AddBefore(*op, std::move(lifted), ImageLike(Out(*op)));
    rewriter_.Replace(op, {"slice",
                           {{"Input", {image}}},
                           op->outputs,
                           {{"axes", std::vector{kHeight}},
                            {"starts", std::vector<int64_t>{0}},
                            {"ends", std::vector<int64_t>{1}},
                            {"decrease_axis", std::vector{kHeight}}}});
  }

  Rewriter& rewriter_;
};

bool KeepSignalsAsImages(Program* program, Place place) {
  if (!place.is_cpu()) return false;
  Rewriter rewriter(program);
  SignalLifter lifter(&rewriter);
  return rewriter.Run([&](OpDesc& op) { lifter.Visit(&op); });
}

REGISTER_PASS(keep_signals_as_images, 360, KeepSignalsAsImages);

}  // namespace
}  // namespace oarlock
