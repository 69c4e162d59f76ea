// Gives operators that only move elements the forms that are cheapest on the
// CPU, where images lie channels-last.

#include <algorithm>

#include "oarlock/passes/patterns.h"
#include "oarlock/passes/windows.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

const OpTypes kViewTypes = {"reshape", "reshape2", "unsqueeze2",
                            "flatten_contiguous_range"};

// `dims`, with the sizes from `begin` up to `end` replaced by `sizes`.
DDim Spliced(const DDim& dims, int begin, int end, const DDim& sizes) {
  DDim spliced = dims.Slice(0, begin);
  for (const Dim size : sizes) spliced.push_back(size);
  for (const Dim size : dims.Slice(end, dims.size())) spliced.push_back(size);
  return spliced;
}

// Whether `split` is `whole` with `axis` cut in two, of known sizes.
bool SplitsAxis(const DDim& whole, int axis, const DDim& split) {
  return whole.has_rank() && split.size() == whole.size() + 1 &&
         axis < whole.size() && split.Slice(axis, axis + 2).is_known() &&
         SameShape(whole, Spliced(split, axis, axis + 2,
                                  {split.Slice(axis, axis + 2).numel()}));
}

// If a reshape's result is as `expected` but for one size that only the run
// gives, that size is as expected too, since the count of elements is.
bool IsReshapedAs(const DDim& result, const DDim& expected) {
  if (!result.has_rank() || result.size() != expected.size()) return false;
  int open = 0;
  for (int axis = 0; axis < result.size(); ++axis) {
    if (SameSize(result[axis], expected[axis])) continue;
    if (result[axis].is_known() || result[axis].is_named()) return false;
    ++open;
  }
  return open <= 1;
}

// Exporters repeat each head of keys by giving it an axis to expand along.
bool RecognizeRepeat(Rewriter& rewriter, OpDesc* view) {
  const OpDesc* expand = rewriter.Producer(In(*view), {"expand_v2", "tile"});
  const OpDesc* before =
      expand == nullptr ? nullptr : rewriter.Producer(In(*expand), kViewTypes);
  if (before == nullptr) return false;
  const DDim& wide = rewriter.Dims(In(*view));
  const DDim& narrow = rewriter.Dims(In(*expand));
  for (int axis = 0; axis + 1 < wide.size(); ++axis) {
    const Dim repeats = wide[axis + 1];
    if (repeats > 1 && repeats <= INT32_MAX && wide[axis].is_known() &&
        IsReshapedAs(rewriter.Dims(Out(*view)),
                     Spliced(wide, axis, axis + 2,
                             {wide.Slice(axis, axis + 2).numel()})) &&
        SameShape(narrow, Spliced(wide, axis + 1, axis + 2, {1})) &&
        SplitsAxis(rewriter.Dims(In(*before)), axis, narrow)) {
      rewriter.Replace(view, {"repeat_interleave",
                              {{"X", {In(*before)}}},
                              {{"Out", {Out(*view)}}},
                              {{"Repeats", int64_t{repeats}}, {"dim", axis}}});
      return true;
    }
  }
  return false;
}

// Windowed attention splits its batch, to add a constant for each window, and
// joins it again. Repeating the constant needs neither reshape.
bool AddWithoutSplitting(Rewriter& rewriter, OpDesc* view) {
  constexpr int64_t kMostElements = 1 << 22;
  const OpDesc* sum = rewriter.FusibleProducer(In(*view), {"elementwise_add"});
  if (sum == nullptr) return false;
  const OpDesc* before = rewriter.FusibleProducer(In(*sum), kViewTypes);
  const Tensor* addend = rewriter.Floats(In(*sum, "Y"));
  if (before == nullptr || addend == nullptr) return false;
  const DDim& whole = rewriter.Dims(In(*before));
  const DDim& split = rewriter.Dims(In(*sum));
  const DDim& dims = addend->dims();
  if (!SplitsAxis(whole, 0, split) ||
      !SameShape(split, rewriter.Dims(In(*view))) ||
      !SameShape(whole, rewriter.Dims(Out(*view))) ||
      dims.size() != split.size() || dims[0] != 1 || dims[1] != split[1] ||
      addend->numel() == 0 || split[0] > kMostElements / addend->numel() ||
      rewriter.Var(In(*before)).lod_level > 0) {
    return false;
  }
  Tensor repeated(DataType::kFloat32, Spliced(dims, 0, 2, {whole[0]}));
  for (int64_t i = 0; i < split[0]; ++i) {
    std::ranges::copy(ElementsOf(*addend),
                      repeated.data<float>() + (i * addend->numel()));
  }
  rewriter.Replace(view,
                   {"elementwise_add",
                    {{"X", {In(*before)}},
                     {"Y", {rewriter.AddConstant(In(*sum, "Y"), repeated)}}},
                    {{"Out", {Out(*view)}}}});
  return true;
}

// The transpose that gives `name` to its one reader, if it has those axes.
const OpDesc* TransposeBy(const Rewriter& rewriter, const std::string& name,
                          const std::vector<int>& axes) {
  const OpDesc* op =
      rewriter.FusibleProducer(name, {"transpose", "transpose2"});
  return op != nullptr && name == Out(*op) &&
                 TransposedAxes(rewriter, *op) == axes
             ? op
             : nullptr;
}

bool RecognizeShuffle(Rewriter& rewriter, OpDesc* view) {
  const OpDesc* swap = TransposeBy(rewriter, In(*view), {0, 2, 1, 3, 4});
  const OpDesc* before =
      swap == nullptr ? nullptr : rewriter.Producer(In(*swap), kViewTypes);
  if (before == nullptr) return false;
  const DDim& image = rewriter.Dims(In(*before));
  const DDim& groups = rewriter.Dims(In(*swap));
  if (!SameShape(image, rewriter.Dims(Out(*view))) ||
      !SplitsAxis(image, 1, groups) || image[1] <= 0 || image[1] > INT32_MAX) {
    return false;
  }
  rewriter.Replace(view, {"channel_shuffle",
                          {{"X", {In(*before)}}},
                          {{"Out", {Out(*view)}}},
                          {{"groups", int64_t{groups[1]}}}});
  return true;
}

// An image's pixels become tokens, and back, by a transpose of three axes. One
// of four axes moves nothing.
void ViewTokensAsImage(Rewriter& rewriter, OpDesc* view) {
  const OpDesc* swap = TransposeBy(rewriter, In(*view), {0, 2, 1});
  VarDesc pixels = rewriter.Var(Out(*view));
  const DDim image = pixels.dims;
  if (swap == nullptr || !SplitsAxis(rewriter.Dims(In(*view)), 2, image) ||
      image.Slice(1, 4).numel() <= 0) {
    return;
  }
  pixels.dims = {image[0], image[2], image[3], image[1]};
  const std::string name = rewriter.AddBefore(
      *view,
      {"reshape2",
       {{"X", {In(*swap)}}},
       {},
       {{"shape", std::vector<int64_t>{0, image[2], image[3], image[1]}}}},
      pixels);
  rewriter.Replace(view, {"transpose2",
                          {{"X", {name}}},
                          {{"Out", {Out(*view)}}},
                          {{"axis", std::vector{0, 3, 1, 2}}}});
}

void ViewImageAsTokens(Rewriter& rewriter, OpDesc* swap) {
  const OpDesc* view = rewriter.FusibleProducer(In(*swap), kViewTypes);
  if (view == nullptr || In(*swap) != Out(*view)) return;
  VarDesc pixels = rewriter.Var(In(*view));
  const DDim image = pixels.dims;
  const DDim& flat = rewriter.Dims(In(*swap));
  if (!SplitsAxis(flat, 2, image) || image.Slice(1, 4).numel() <= 0) return;
  pixels.dims = {image[0], image[2], image[3], image[1]};
  pixels.lod_level = 0;
  const std::string name =
      rewriter.AddBefore(*swap,
                         {"transpose2",
                          {{"X", {In(*view)}}},
                          {},
                          {{"axis", std::vector{0, 2, 3, 1}}}},
                         pixels);
  rewriter.Replace(swap,
                   {"reshape2",
                    {{"X", {name}}},
                    {{"Out", {Out(*swap)}}},
                    {{"shape", std::vector<int64_t>{0, flat[2], flat[1]}}}});
}

// A convolution reads zeros beyond its input anyway.
void AbsorbPadding(Rewriter& rewriter, OpDesc* conv) {
  const OpDesc* pad = rewriter.FusibleProducer(In(*conv, "Input"), {"pad"});
  const Tensor* filter = rewriter.Floats(In(*conv, "Filter"));
  if (pad == nullptr || filter == nullptr ||
      pad->attrs.at("mode") != "constant" ||
      pad->inputs.contains("AxesTensor") ||
      !AttrOf<std::vector<int64_t>>(*pad, "axes").empty() ||
      conv->attrs.at("data_format") != "NCHW" ||
      conv->attrs.at("padding_algorithm") != "EXPLICIT") {
    return;
  }
  const Tensor* value = pad->inputs.contains("PadValue")
                            ? rewriter.Floats(In(*pad, "PadValue"))
                            : nullptr;
  const bool pads_zeros =
      pad->inputs.contains("PadValue")
          ? value != nullptr && value->numel() == 1 &&
                *value->data<float>() == 0
          : AttrOf<Scalar>(*pad, "pad_value").To<double>() == 0;
  const auto amounts = ConstantInts(rewriter, *pad, "Paddings", "paddings");
  if (!pads_zeros || !amounts || amounts->size() != 8 ||
      !std::ranges::all_of(ElementsOf(*filter), [](float weight) {
        return std::isfinite(weight);
      })) {
    return;
  }
  const auto& own = AttrOf<std::vector<int>>(*conv, "paddings");
  std::vector<int> paddings;
  for (int end = 0; end < 8; ++end) {
    const int64_t amount = (*amounts)[AttrOf<bool>(*pad, "befores_first")
                                          ? (end % 2 * 4) + (end / 2)
                                          : end];
    if (amount < 0 || amount > (end < 4 ? 0 : INT16_MAX)) return;
    if (end < 4) continue;
    const int before = own[own.size() == 2 ? (end - 4) / 2 : end - 4];
    if (before < 0 || before > INT16_MAX) return;
    paddings.push_back(before + static_cast<int>(amount));
  }
  OpDesc with = *conv;
  with.inputs["Input"] = {In(*pad)};
  with.attrs["paddings"] = paddings;
  rewriter.Replace(conv, std::move(with));
}

bool SimplifyMovements(Program* program, Place place) {
  if (!place.is_cpu()) return false;
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    if (rewriter.Is(op, {"conv2d", "depthwise_conv2d"})) {
      return AbsorbPadding(rewriter, &op);
    }
    const bool is_view = rewriter.Is(op, kViewTypes);
    if (!is_view && TransposedAxes(rewriter, op) != std::vector{0, 2, 1}) {
      return;
    }
    const VarDesc& result = rewriter.Var(Out(op));
    if (!kFloatTypes.contains(result.dtype) || !result.dims.has_rank() ||
        result.lod_level > 0 || rewriter.Var(In(op)).lod_level > 0 ||
        !rewriter.GivesOnly(op, result.name)) {
      return;
    }
    if (!is_view) return ViewImageAsTokens(rewriter, &op);
    if (!RecognizeRepeat(rewriter, &op) && !RecognizeShuffle(rewriter, &op) &&
        !AddWithoutSplitting(rewriter, &op)) {
      ViewTokensAsImage(rewriter, &op);
    }
  });
}

REGISTER_PASS(simplify_movements, 215, SimplifyMovements);

}  // namespace
}  // namespace oarlock
