// Recognises softmax(scale * Q K' + mask) V, with the transposes and slices
// around it, heads that share their keys, and any `where` before the softmax.

#include <numeric>

#include "absl/strings/ascii.h"
#include "oarlock/kernels/cuda/attention.h"
#include "oarlock/operators/shape_rules.h"
#include "oarlock/passes/patterns.h"
#include "oarlock/passes/windows.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

const OpTypes kMatmulTypes = {"matmul_v2", "matmul", "bmm"};

bool Transposes(const OpDesc& matmul, const std::string& slot) {
  if (matmul.type == "bmm") return false;
  if (matmul.type == "matmul") {
    return AttrOf<bool>(matmul, "transpose_" + slot);
  }
  return AttrOf<bool>(matmul, slot == "X" ? "trans_x" : "trans_y");
}

double AlphaOf(const OpDesc& matmul) {
  return matmul.type == "matmul" ? AttrOf<float>(matmul, "alpha") : 1;
}

// An input of tiled_attention, which is traced back through operators that only
// move elements.
struct Operand {
  // Each of these takes in the producer of `name`, or returns false.
  bool Transpose(const Rewriter& rewriter) {
    const OpDesc* op = rewriter.Producer(name, {"transpose", "transpose2"});
    const auto moved = op == nullptr || name != Out(*op)
                           ? std::nullopt
                           : TransposedAxes(rewriter, *op);
    if (!moved) return false;
    for (int& axis : axes) axis = (*moved)[axis];
    if (!slice.empty()) slice[0] = (*moved)[slice[0]];
    name = In(*op);
    return true;
  }

  bool Squeeze(const Rewriter& rewriter) {
    const OpDesc* op = rewriter.Producer(name, {"squeeze2"});
    if (op == nullptr || name != Out(*op) || !slice.empty()) return false;
    const DDim& dims = rewriter.Dims(name);
    const DDim& before = rewriter.Dims(In(*op));
    std::vector<int> kept;
    for (int axis = 0; axis < before.size(); ++axis) {
      if (std::ssize(kept) < dims.size() &&
          SameSize(before[axis], dims[std::ssize(kept)])) {
        kept.push_back(axis);
      } else if (before[axis] != 1) {
        return false;
      }
    }
    if (std::ssize(kept) != dims.size()) return false;
    for (int& axis : axes) axis = kept[axis];
    name = In(*op);
    return true;
  }

  bool Slice(const Rewriter& rewriter) {
    const std::optional<Window> window =
        slice.empty() ? WindowOf(rewriter, name) : std::nullopt;
    if (!window) return false;
    const int dropped =
        rewriter.Dims(window->source).size() - rewriter.Dims(name).size();
    for (int& axis : axes) axis += axis >= window->axis ? dropped : 0;
    slice = {window->axis, static_cast<int>(window->start),
             static_cast<int>(window->size)};
    name = window->source;
    return true;
  }

  // The repeat_interleave of its heads, or null.
  const OpDesc* Repeat(const Rewriter& rewriter) const {
    const OpDesc* op = rewriter.Producer(name, {"repeat_interleave"});
    const bool repeats_heads =
        op != nullptr && op->inputs.size() == 1 && axes.size() > 2 &&
        axes.size() < kMaxRank && slice.empty() &&
        AttrOf<int>(*op, "Repeats") > 0 &&
        rewriter.Dims(name).Axis(AttrOf<int>(*op, "dim")) ==
            axes[axes.size() - 3];
    return repeats_heads ? op : nullptr;
  }

  std::string name;
  std::vector<int> axes;
  std::vector<int> slice = {};
};

class Matcher {
 public:
  Matcher(const Rewriter& rewriter, Place place)
      : rewriter_(rewriter), place_(place) {}

  // `mix` is the matmul of the probabilities with V.
  std::optional<OpDesc> Match(const OpDesc& mix) && {
    if (Transposes(mix, "X") || AlphaOf(mix) != 1) return std::nullopt;
    const OpDesc* softmax = Softmax(In(mix));
    const OpDesc* scores =
        softmax == nullptr ? nullptr : Scores(Unmasked(In(*softmax)));
    if (scores == nullptr || Transposes(*scores, "X")) return std::nullopt;
    auto q = Take(*scores, "X", "Q");
    auto k = Take(*scores, "Y", "K");
    auto v = Take(mix, "Y", "V");
    if (!q || !k || !v || !FitsFloat(scale_ * AlphaOf(*scores))) {
      return std::nullopt;
    }
    ShareHeads(&*k, &*v);
    Pass("Q", *q);
    Pass("K", *k);
    Pass("V", *v);
    attention_.attrs["scale"] = scale_ * AlphaOf(*scores);
    attention_.outputs = mix.outputs;
    attention_.origin = scores->origin;
    return std::move(attention_);
  }

 private:
  // Skips the `where` by which PyTorch turns fully masked rows into zeros.
  const OpDesc* WithoutNan(const OpDesc& where) {
    const OpDesc* test =
        rewriter_.FusibleProducer(In(where, "Condition"), {"isnan_v2"});
    const Tensor* zero = rewriter_.Floats(In(where));
    const std::string& kept = In(where, "Y");
    if (test == nullptr || In(*test) != kept || rewriter_.Reads(kept) != 2 ||
        zero == nullptr || zero->numel() != 1 || *zero->data<float>() != 0 ||
        zero->dims().size() > rewriter_.Dims(kept).size()) {
      return nullptr;
    }
    attention_.attrs["drops_nan"] = true;
    return rewriter_.Producer(kept, {"softmax"});
  }

  const OpDesc* Softmax(const std::string& name) {
    const OpDesc* op = rewriter_.FusibleProducer(name, {"softmax", "where"});
    if (op != nullptr && op->type == "where") op = WithoutNan(*op);
    const DDim& dims = rewriter_.Dims(name);
    const bool is_by_row =
        op != nullptr && dims.size() >= 2 &&
        dims.Axis(AttrOf<int>(*op, "axis")) == dims.size() - 1;
    return is_by_row ? op : nullptr;
  }

  const OpDesc* Scaled(const std::string& name) {
    const Affine scaled = ScalarAffineBehind(rewriter_, name);
    scale_ = scaled.factor();
    return scaled.shift() == 0
               ? rewriter_.FusibleProducer(scaled.source, kMatmulTypes)
               : nullptr;
  }

  // If `name` is a `where` that masks with a constant, returns what it masks.
  std::string Unmasked(const std::string& name) {
    const OpDesc* where = rewriter_.FusibleProducer(name, {"where"});
    if (where == nullptr) return name;
    for (const auto& [one, other] : kEitherWay) {
      const Tensor* value = rewriter_.Floats(In(*where, other));
      const std::string& scores = In(*where, one);
      if (value == nullptr || value->numel() != 1 ||
          value->dims().size() > rewriter_.Dims(scores).size()) {
        continue;
      }
      attention_.inputs["Condition"] = {In(*where, "Condition")};
      attention_.attrs["keeps_where"] = one == std::string_view("X");
      attention_.attrs["otherwise"] = *value->data<float>();
      return scores;
    }
    return name;
  }

  const OpDesc* Scores(const std::string& name) {
    const OpDesc* sum = rewriter_.FusibleProducer(name, {"elementwise_add"});
    if (sum == nullptr) return Scaled(name);
    const int rank = rewriter_.Dims(name).size();
    const auto ends_last = [&](const char* slot) {
      return FirstAxisOf(rewriter_, *sum, slot) +
                 rewriter_.Dims(In(*sum, slot)).size() ==
             rank;
    };
    for (const auto& [one, other] : kEitherWay) {
      const OpDesc* scores = Scaled(In(*sum, one));
      if (scores == nullptr || !ends_last(one) || !ends_last(other)) continue;
      attention_.inputs["Mask"] = {In(*sum, other)};
      return scores;
    }
    return nullptr;
  }

  // An operand of `matmul`, as the attention's input `role`. It absorbs what
  // moves that operand and, except for V, any constant factor.
  std::optional<Operand> Take(const OpDesc& matmul, const std::string& slot,
                              const std::string& role) {
    const int rank = rewriter_.Dims(In(matmul, slot)).size();
    if (rank < 2) return std::nullopt;
    Operand operand = {In(matmul, slot), std::vector<int>(rank)};
    std::iota(operand.axes.begin(), operand.axes.end(), 0);
    if (Transposes(matmul, slot)) {
      std::swap(operand.axes[rank - 2], operand.axes[rank - 1]);
    }
    if (!place_.is_cpu() && role != "K" &&
        !cuda::FitsHead(rewriter_.Dims(operand.name)[operand.axes.back()])) {
      return std::nullopt;
    }
    for (Operand next = operand;; next = operand) {
      const Affine scaled = ScalarAffineBehind(rewriter_, operand.name);
      if (role != "V" && scaled.shift() == 0) {
        scale_ *= scaled.factor();
        next.name = operand.name = scaled.source;
      }
      if (!next.Transpose(rewriter_) && !next.Squeeze(rewriter_) &&
          !next.Slice(rewriter_)) {
        return operand;
      }
      // The rows of Q must stay dense.
      if (role == "Q" &&
          next.axes.back() != rewriter_.Dims(next.name).size() - 1) {
        return operand;
      }
      operand = next;
    }
  }

  void ShareHeads(Operand* k, Operand* v) {
    const OpDesc* keys = k->Repeat(rewriter_);
    const OpDesc* values = v->Repeat(rewriter_);
    if (keys == nullptr || values == nullptr ||
        keys->attrs.at("Repeats") != values->attrs.at("Repeats")) {
      return;
    }
    attention_.attrs["group"] = keys->attrs.at("Repeats");
    k->name = In(*keys);
    v->name = In(*values);
  }

  void Pass(const std::string& role, const Operand& operand) {
    attention_.inputs[role] = {operand.name};
    attention_.attrs[absl::AsciiStrToLower(role) + "_axes"] = operand.axes;
    attention_.attrs[absl::AsciiStrToLower(role) + "_slice"] = operand.slice;
  }

  const Rewriter& rewriter_;
  Place place_;
  OpDesc attention_ = {"tiled_attention"};
  double scale_ = 1;
};

// Makes softmax(scores + bias + mask) add one sum of the two to the scores.
void JoinMasks(Rewriter& rewriter, OpDesc* softmax) {
  const auto sum_giving = [&](const std::string& name) -> const OpDesc* {
    const OpDesc* sum = rewriter.FusibleProducer(name, {"elementwise_add"});
    return sum != nullptr && sum->attrs.at("axis") == -1 &&
                   IsFloatTensor(rewriter, name) &&
                   rewriter.Var(name).lod_level == 0
               ? sum
               : nullptr;
  };
  const OpDesc* outer = sum_giving(In(*softmax));
  const OpDesc* inner = outer == nullptr ? nullptr : sum_giving(In(*outer));
  if (inner == nullptr) return;
  const OpDesc* product = rewriter.FusibleProducer(
      ScalarAffineBehind(rewriter, In(*inner)).source, kMatmulTypes);
  // A layer's own bias is for its epilogue.
  if (product == nullptr || rewriter.Floats(In(*product, "Y")) != nullptr) {
    return;
  }
  const std::string& bias = In(*inner, "Y");
  const std::string& mask = In(*outer, "Y");
  const std::string both = rewriter.AddBefore(
      *softmax, {"elementwise_add", {{"X", {bias}}, {"Y", {mask}}}},
      {mask, DataType::kFloat32,
       BroadcastDims(rewriter.Dims(bias), rewriter.Dims(mask))});
  OpDesc with = *softmax;
  with.inputs["X"] = {rewriter.AddBefore(
      *softmax, {"elementwise_add", {{"X", {In(*inner)}}, {"Y", {both}}}},
      rewriter.Var(In(*softmax)))};
  rewriter.Replace(softmax, std::move(with));
}

void AbsorbTranspose(Rewriter& rewriter, const std::vector<int>& axes,
                     OpDesc* op) {
  const OpDesc* attention =
      rewriter.FusibleProducer(In(*op), {"tiled_attention"});
  if (attention == nullptr || axes.back() != std::ssize(axes) - 1 ||
      !AttrOf<std::vector<int>>(*attention, "out_axes").empty() ||
      !rewriter.GivesOnly(*op, Out(*op))) {
    return;
  }
  OpDesc with = *attention;
  with.attrs["out_axes"] = axes;
  with.outputs = {{"Out", {Out(*op)}}};
  rewriter.Replace(op, std::move(with));
}

bool RecognizeAttention(Program* program, Place place) {
  Rewriter rewriter(program);
  if (rewriter.Info("tiled_attention").KernelTypes(place.device()).empty()) {
    return false;
  }
  return rewriter.Run([&](OpDesc& op) {
    if (const auto axes = TransposedAxes(rewriter, op)) {
      AbsorbTranspose(rewriter, *axes, &op);
    } else if (rewriter.Is(op, {"softmax"})) {
      JoinMasks(rewriter, &op);
    } else if (rewriter.Is(op, kMatmulTypes) &&
               IsFloatTensor(rewriter, Out(op)) &&
               rewriter.Var(Out(op)).lod_level == 0) {
      if (auto attention = Matcher(rewriter, place).Match(op)) {
        rewriter.Replace(&op, *std::move(attention));
      }
    }
  });
}

REGISTER_PASS(recognize_attention, 320, RecognizeAttention);

}  // namespace
}  // namespace oarlock
