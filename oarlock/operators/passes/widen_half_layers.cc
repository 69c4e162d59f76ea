// Computes in float32 the layers that an exporter has spelt out in float16 or
// bfloat16: normalisations, gated activations and attention. Their results fit
// in a half, but the squares, sums and scores on the way often do not.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "oarlock/operators/passes/patterns.h"

namespace oarlock {
namespace {

using Layer = absl::flat_hash_set<const OpDesc*>;

bool IsHalf(DataType dtype) {
  return dtype == DataType::kFloat16 || dtype == DataType::kBFloat16;
}

// Finds the operators of the layer that ends in a given one. Each method adds
// to it only if it returns true.
class LayerMatcher {
 public:
  explicit LayerMatcher(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // Empty if `last` ends none.
  Layer Match(const OpDesc& last) && {
    EndsLayer(last, /*factors=*/3);
    return std::move(layer_);
  }

 private:
  // No exporter takes more operators in a row for one part of a layer.
  static constexpr int kDepth = 7;

  bool Add(const OpDesc* op) {
    layer_.insert(op);
    return true;
  }

  // Calls `matches` on every input, and tells whether it held for any.
  template <typename Matches>
  static bool AnyInput(const OpDesc& op, const Matches& matches) {
    bool any = false;
    for (const auto& [slot, names] : op.inputs) any |= matches(names.front());
    return any;
  }

  bool IsConstant(const std::string& name) const {
    return rewriter_.Var(name).value.IsInitialized();
  }

  // The operand of arithmetic whose other operands are constants, or null.
  const std::string* BesideConstants(const OpDesc* op) const {
    if (op == nullptr ||
        !rewriter_.Is(*op, {"scale", "elementwise_add", "elementwise_mul",
                            "elementwise_div"})) {
      return nullptr;
    }
    if (!op->inputs.contains("Y") || IsConstant(In(*op, "Y"))) return &In(*op);
    return IsConstant(In(*op)) ? &In(*op, "Y") : nullptr;
  }

  // Up to `factors` constant factors and addends may follow the layer.
  bool EndsLayer(const OpDesc& op, int factors) {
    if (const std::string* operand = BesideConstants(&op)) {
      const OpDesc* before = rewriter_.Producer(*operand);
      return factors > 0 && before != nullptr &&
             rewriter_.Reads(*operand) == 1 &&
             EndsLayer(*before, factors - 1) && Add(&op);
    }
    return (IsNormalization(op) || IsGatedActivation(op) || IsAttention(op)) &&
           Add(&op);
  }

  bool IsNormalization(const OpDesc& op) {
    if (rewriter_.Is(op, {"sqrt", "rsqrt", "log"})) {
      return IsStatistic(In(op), kDepth);
    }
    if (!rewriter_.Is(op, {"elementwise_div", "elementwise_mul"})) return false;
    return std::ranges::any_of(kEitherWay, [&](const auto& slots) {
      const std::string& statistic = In(op, slots[1]);
      const bool is_repeated =
          IsBroadcast(rewriter_.Dims(statistic), rewriter_.Dims(Out(op))) ||
          rewriter_.Producer(statistic, {"expand_v2"}) != nullptr;
      if (!is_repeated || !IsStatistic(statistic, kDepth)) return false;
      AddTerms(In(op, slots[0]), kDepth);
      return true;
    });
  }

  // Arithmetic on sums or means.
  bool IsStatistic(const std::string& name, int depth) {
    const OpDesc* op = rewriter_.Producer(name);
    if (op == nullptr || depth == 0 || !rewriter_.GivesOnly(*op, name)) {
      return false;
    }
    if (rewriter_.Is(*op, {"reduce_mean", "reduce_sum"})) {
      AddTerms(In(*op), depth - 1);
      return Add(op);
    }
    return rewriter_.Is(
               *op,
               {"sqrt", "rsqrt", "reciprocal", "pow", "square", "scale", "clip",
                "cast", "expand_v2", "reshape2", "unsqueeze2",
                "elementwise_add", "elementwise_sub", "elementwise_mul",
                "elementwise_div", "elementwise_max", "elementwise_pow"}) &&
           AnyInput(*op,
                    [&](const std::string& input) {
                      return IsStatistic(input, depth - 1);
                    }) &&
           Add(op);
  }

  // What is summed or normalised: powers of an input, which may be centred.
  void AddTerms(const std::string& name, int depth) {
    const OpDesc* op = rewriter_.Producer(name);
    if (op == nullptr || depth == 0) return;
    if (rewriter_.Is(
            *op, {"square", "pow", "elementwise_pow", "abs", "exp", "cast"}) ||
        (rewriter_.Is(*op, {"elementwise_mul"}) && In(*op) == In(*op, "Y"))) {
      AddTerms(In(*op), depth - 1);
      Add(op);
    } else if (rewriter_.Is(*op, {"elementwise_sub"})) {
      const OpDesc* mean = rewriter_.Producer(In(*op, "Y"), {"reduce_mean"});
      if (mean != nullptr) Add(mean);
      Add(op);
    }
  }

  // x, or a multiple of it, times a function of x alone.
  bool IsGatedActivation(const OpDesc& op) {
    if (!rewriter_.Is(op, {"elementwise_mul"})) return false;
    return std::ranges::any_of(kEitherWay, [&](const auto& slots) {
      const std::string& multiple = In(op, slots[0]);
      const OpDesc* factor = rewriter_.Producer(multiple);
      const std::string* x = BesideConstants(factor);
      return IsGateOf(In(op, slots[1]), multiple) ||
             (x != nullptr && IsGateOf(In(op, slots[1]), *x) && Add(factor));
    });
  }

  bool IsGateOf(const std::string& gate, const std::string& x) {
    LayerMatcher trial(rewriter_);
    const auto saturates = [&](const OpDesc* op) {
      return rewriter_.Is(
          *op, {"sigmoid", "tanh", "erf", "relu6", "clip", "hard_sigmoid"});
    };
    if (!trial.AddFunctionOf(gate, x, kDepth) ||
        std::ranges::none_of(trial.layer_, saturates)) {
      return false;
    }
    layer_.merge(trial.layer_);
    return true;
  }

  // Unlike the others, this may have added some if it returns false.
  bool AddFunctionOf(const std::string& name, const std::string& x, int depth) {
    if (name == x || IsConstant(name)) return true;
    const OpDesc* op = rewriter_.Producer(
        name, {"sigmoid", "tanh", "erf", "relu6", "clip", "hard_sigmoid", "pow",
               "square", "scale", "elementwise_add", "elementwise_mul",
               "elementwise_div", "elementwise_pow"});
    return op != nullptr && depth > 0 &&
           std::ranges::all_of(op->inputs,
                               [&](const auto& slot) {
                                 return AddFunctionOf(slot.second.front(), x,
                                                      depth - 1);
                               }) &&
           Add(op);
  }

  bool IsAttention(const OpDesc& op) {
    if (rewriter_.Is(op, {"softmax"})) return AreScores(In(op), kDepth);
    const OpDesc* softmax = rewriter_.Is(op, {"matmul_v2", "matmul", "bmm"})
                                ? rewriter_.Feeder(In(op), {"softmax"})
                                : nullptr;
    return softmax != nullptr && IsAttention(*softmax) && Add(softmax);
  }

  // A matmul without weights, scaled and masked.
  bool AreScores(const std::string& name, int depth) {
    if (const OpDesc* op =
            rewriter_.Feeder(name, {"matmul_v2", "matmul", "bmm"})) {
      return !IsConstant(In(*op)) && !IsConstant(In(*op, "Y")) && Add(op);
    }
    const OpDesc* op =
        rewriter_.Feeder(name, {"scale", "where", "elementwise_add",
                                "elementwise_mul", "elementwise_div"});
    return op != nullptr && depth > 0 &&
           AnyInput(*op,
                    [&](const std::string& input) {
                      return AreScores(input, depth - 1);
                    }) &&
           Add(op);
  }

  const Rewriter& rewriter_;
  Layer layer_;
};

OpDesc CastTo(const std::string& name, DataType dtype) {
  return {"cast", {{"X", {name}}}, {}, {{"out_dtype", dtype}}};
}

// Adds a float32 copy of a layer before its last operator.
class LayerWidener {
 public:
  LayerWidener(Rewriter* rewriter, Layer layer, const OpDesc& last)
      : rewriter_(*rewriter), layer_(std::move(layer)), last_(last) {}

  // The name of that value in the copy.
  std::string Wide(const std::string& name) {
    if (!copies_.contains(name)) {
      std::string copy = Copy(name);
      copies_[name] = std::move(copy);
    }
    return copies_[name];
  }

 private:
  std::string Copy(const std::string& name) {
    VarDesc var = rewriter_.Var(name);
    const bool is_half = IsHalf(var.dtype);
    if (is_half) var.dtype = DataType::kFloat32;
    const OpDesc* producer = rewriter_.Producer(name);
    if (layer_.contains(producer)) {
      OpDesc op = {producer->type, producer->inputs, {}, producer->attrs};
      for (auto& [slot, names] : op.inputs) {
        for (std::string& input : names) input = Wide(input);
      }
      op.attrs.erase("in_dtype");
      if (op.attrs.contains("out_dtype")) op.attrs["out_dtype"] = var.dtype;
      return rewriter_.AddBefore(last_, std::move(op), var);
    }
    if (!is_half) return name;
    if (!var.value.IsInitialized()) {
      return rewriter_.AddBefore(last_, CastTo(name, var.dtype), var);
    }
    Tensor floats(var.dtype, var.dims);
    for (int64_t i = 0; i < floats.numel(); ++i) {
      floats.data<float>()[i] = var.value.at(i).To<float>();
    }
    return rewriter_.AddConstant(name, std::move(floats));
  }

  Rewriter& rewriter_;
  Layer layer_;
  const OpDesc& last_;
  absl::flat_hash_map<std::string, std::string> copies_;
};

bool WidenHalfLayers(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  // Backward, so that a layer is seen whole before any part of it.
  return rewriter.RunBackward([&](OpDesc& op) {
    if (op.outputs.size() != 1 || !op.outputs.contains("Out") ||
        op.outputs.at("Out").size() != 1) {
      return;
    }
    const DataType dtype = rewriter.Var(Out(op)).dtype;
    if (!IsHalf(dtype)) return;
    Layer layer = LayerMatcher(rewriter).Match(op);
    if (layer.empty()) return;
    OpDesc narrowing = CastTo(
        LayerWidener(&rewriter, std::move(layer), op).Wide(Out(op)), dtype);
    narrowing.outputs = op.outputs;
    rewriter.Replace(&op, std::move(narrowing));
  });
}

REGISTER_PASS(widen_half_layers, 260, WidenHalfLayers);

}  // namespace
}  // namespace oarlock
