// Recognises softmax(scale * Q K' + mask) V, with the transposes around it and
// any `where` before the softmax.

#include <numeric>

#include "absl/strings/ascii.h"
#include "oarlock/kernels/cuda/attention.h"
#include "oarlock/passes/patterns.h"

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
    if (scores == nullptr || Transposes(*scores, "X") ||
        !Take(*scores, "X", "Q") || !Take(*scores, "Y", "K") ||
        !Take(mix, "Y", "V") || !FitsFloat(scale_ * AlphaOf(*scores))) {
      return std::nullopt;
    }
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

  // Makes an operand of `matmul` the attention's input `role`. It absorbs any
  // transpose before that operand and, except for V, any constant factor.
  bool Take(const OpDesc& matmul, const std::string& slot,
            const std::string& role) {
    std::string name = In(matmul, slot);
    const int rank = rewriter_.Dims(name).size();
    if (rank < 2) return false;
    const auto take_factor = [&] {
      const Affine scaled = ScalarAffineBehind(rewriter_, name);
      if (role == "V" || scaled.shift() != 0) return;
      scale_ *= scaled.factor();
      name = scaled.source;
    };
    std::vector<int> axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    take_factor();
    if (const OpDesc* op =
            rewriter_.FusibleProducer(name, {"transpose", "transpose2"})) {
      const std::vector<int> moved = *TransposedAxes(rewriter_, *op);
      if (name == Out(*op) && (role != "Q" || moved.back() == rank - 1)) {
        axes = moved;
        name = In(*op);
        take_factor();
      }
    }
    if (Transposes(matmul, slot)) std::swap(axes[rank - 2], axes[rank - 1]);
    if (!place_.is_cpu() && role != "K" &&
        !cuda::FitsHead(rewriter_.Dims(name)[axes.back()])) {
      return false;
    }
    attention_.inputs[role] = {name};
    attention_.attrs[absl::AsciiStrToLower(role) + "_axes"] = axes;
    return true;
  }

  const Rewriter& rewriter_;
  Place place_;
  OpDesc attention_ = {"tiled_attention"};
  double scale_ = 1;
};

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
