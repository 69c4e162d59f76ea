// Computes in float32 the layers that an exporter has spelt out in float16 or
// bfloat16: statistics, normalisations, gated activations, attention, and a
// matmul or a convolution with its bias. Their results fit in a half, but the
// squares, sums and scores on the way often do not.

#include "oarlock/passes/halves/widen_half_layers.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "oarlock/kernels/cpu/simd/halves.h"
#include "oarlock/passes/patterns.h"

namespace oarlock {
namespace {

using Layer = absl::flat_hash_set<const OpDesc*>;

// Finds the operators of the layer that ends in a given one. Each method adds
// operators to the layer only if it returns true.
class LayerMatcher {
 public:
  explicit LayerMatcher(const Rewriter& rewriter) : rewriter_(rewriter) {}

  // Returns an empty layer if `last` is not the end of one.
  Layer Match(const OpDesc& last) && {
    // A single operator already rounds only once, so widening gains nothing.
    if (!EndsLayer(last, /*factors=*/3) || layer_.size() == 1) return {};
    return std::move(layer_);
  }

 private:
  // Bounds the search: exporters use fewer operators for any part of a layer.
  static constexpr int kDepth = 9;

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

  // If `op` is arithmetic with one operand that is no constant, returns that
  // one.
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
    if (rewriter_.Is(op, {"cast"})) {
      return IsStatistic(In(op), kDepth) && Add(&op);
    }
    if (IsNormalization(op) || IsGatedActivation(op) || IsAttention(op)) {
      return Add(&op);
    }
    if (GivesStatistic(op, kDepth)) return true;
    const std::string* operand = BesideConstants(&op);
    if (operand == nullptr || factors == 0) return false;
    const OpDesc* before = rewriter_.Producer(*operand);
    return before != nullptr && rewriter_.Reads(*operand) == 1 &&
           !MayRound(rewriter_, *before) && !rewriter_.Is(*before, {"cast"}) &&
           EndsLayer(*before, factors - 1) && Add(&op);
  }

  bool IsNormalization(const OpDesc& op) {
    if (!rewriter_.Is(
            op, {"elementwise_div", "elementwise_mul", "elementwise_sub"})) {
      return false;
    }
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

  // Matches arithmetic on sums or means, before they are broadcast again.
  bool IsStatistic(const std::string& name, int depth) {
    const OpDesc* op = rewriter_.Producer(name);
    return op != nullptr && depth > 0 && rewriter_.GivesOnly(*op, name) &&
           !MayRound(rewriter_, *op) && GivesStatistic(*op, depth);
  }

  bool GivesStatistic(const OpDesc& op, int depth) {
    if (rewriter_.Is(op, {"reduce_mean", "reduce_sum"})) {
      AddTerms(In(op), depth - 1);
      return Add(&op);
    }
    const bool is_binary = rewriter_.Is(
        op, {"elementwise_add", "elementwise_sub", "elementwise_mul",
             "elementwise_div", "elementwise_max", "elementwise_pow"});
    const auto is_statistic = [&](const std::string& input) {
      return !(is_binary &&
               IsBroadcast(rewriter_.Dims(input), rewriter_.Dims(Out(op)))) &&
             IsStatistic(input, depth - 1);
    };
    return (is_binary ||
            rewriter_.Is(op, {"sqrt", "rsqrt", "log", "reciprocal", "pow",
                              "square", "scale", "clip", "expand_v2",
                              "reshape2", "unsqueeze2"})) &&
           AnyInput(op, is_statistic) && Add(&op);
  }

  // Adds the terms that are summed or normalised: multiples and powers of an
  // input, which may be centred.
  void AddTerms(const std::string& name, int depth) {
    const OpDesc* op = rewriter_.Producer(name);
    if (op == nullptr || depth <= 0 || MayRound(rewriter_, *op)) return;
    if (rewriter_.Is(*op, {"square", "pow", "elementwise_pow", "abs", "exp"})) {
      AddTerms(In(*op), depth - 1);
    } else if (rewriter_.Is(*op, {"elementwise_mul"})) {
      if (In(*op) == In(*op, "Y")) AddTerms(In(*op), depth - 1);
    } else if (rewriter_.Is(*op, {"elementwise_sub"})) {
      // A mean is at most a sum and a division.
      IsStatistic(In(*op, "Y"), std::min(depth, 2));
    } else {
      return;
    }
    Add(op);
  }

  // Matches x, or a multiple of it, times a function of x alone.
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

  // Unlike the other methods, this may add operators and still return false.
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
                                ? rewriter_.FusibleProducer(In(op), {"softmax"})
                                : nullptr;
    return softmax != nullptr && IsAttention(*softmax) && Add(softmax);
  }

  // Matches attention scores: a matmul without weights, scaled and masked.
  bool AreScores(const std::string& name, int depth) {
    if (const OpDesc* op =
            rewriter_.FusibleProducer(name, {"matmul_v2", "matmul", "bmm"})) {
      return !IsConstant(In(*op)) && !IsConstant(In(*op, "Y")) && Add(op);
    }
    const OpDesc* op =
        rewriter_.FusibleProducer(name, {"scale", "where", "elementwise_add",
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

// Adds a float32 copy of a layer before its last operator.
class LayerWidener {
 public:
  LayerWidener(Rewriter* rewriter, Layer layer, const OpDesc& last)
      : rewriter_(*rewriter), layer_(std::move(layer)), last_(last) {}

  // Returns the name that variable `name` has in the float32 copy.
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
    const bool is_half = kHalfTypes.contains(var.dtype);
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
    return is_half ? AddWidened(rewriter_, last_, name) : name;
  }

  Rewriter& rewriter_;
  Layer layer_;
  const OpDesc& last_;
  absl::flat_hash_map<std::string, std::string> copies_;
};

// Turns `sum` into the layer's bias. The kernels add that before they round, so
// the weights need no widening.
bool MakeBias(Rewriter& rewriter, OpDesc* sum) {
  if (!rewriter.Is(*sum, {"elementwise_add"})) return false;
  for (const auto& [one, other] : kEitherWay) {
    const OpDesc* linear = rewriter.FusibleProducer(
        In(*sum, one),
        {"matmul_v2", "conv2d", "depthwise_conv2d", "conv2d_transpose"});
    const Tensor& addend = rewriter.Var(In(*sum, other)).value;
    const DDim& dims = rewriter.Dims(In(*sum, one));
    if (linear == nullptr || linear->inputs.contains("Bias") ||
        !addend.IsInitialized() || dims.size() < 2 ||
        addend.dims().size() > dims.size()) {
      continue;
    }
    const bool is_matmul = linear->type == "matmul_v2";
    const int axis = is_matmul || linear->attrs.at("data_format") == "NHWC"
                         ? dims.size() - 1
                         : 1;
    const int own_axis = axis - FirstAxisOf(rewriter, *sum, other);
    if (own_axis < 0 || own_axis >= addend.dims().size() ||
        addend.dims()[own_axis] != addend.numel() ||
        dims[axis] != addend.numel()) {
      continue;
    }
    OpDesc with = *linear;
    if (is_matmul) {
      if (rewriter.Dims(In(with, "Y")).size() != 2 ||
          AttrOf<bool>(with, "trans_x") || AttrOf<bool>(with, "trans_y")) {
        continue;
      }
      with = {"fc",
              {{"Input", {In(with)}}, {"W", {In(with, "Y")}}},
              with.outputs,
              {{"in_num_col_dims", axis}},
              with.origin};
    }
    with.inputs["Bias"] = {rewriter.AddConstant(
        Out(*sum) + "@Bias", Tensor(addend).Resize({addend.numel()}))};
    with.outputs.begin()->second = {Out(*sum)};
    rewriter.Replace(sum, std::move(with));
    return true;
  }
  return false;
}

REGISTER_PASS(widen_half_layers, 260, [](Program* program, Place /*place*/) {
  absl::flat_hash_set<std::string> results;
  return WidenHalfLayers(program, &results);
});

}  // namespace

bool MayRound(const Rewriter& rewriter, const OpDesc& op) {
  constexpr double kLarge = 128;
  if (rewriter.Is(op, {"scale"})) {
    return std::abs(AttrOf<float>(op, "bias")) >= kLarge;
  }
  return rewriter.Is(op, {"elementwise_add", "elementwise_sub"}) &&
         std::ranges::any_of(op.inputs, [&](const auto& slot) {
           const Tensor& value = rewriter.Var(slot.second[0]).value;
           return value.IsInitialized() && value.numel() > 0 &&
                  std::abs(value.at(0).To<double>()) >= kLarge;
         });
}

OpDesc CastOf(const std::string& name, DataType dtype) {
  return {"cast", {{"X", {name}}}, {}, {{"out_dtype", dtype}}};
}

std::string AddWidened(Rewriter& rewriter, const OpDesc& next,
                       const std::string& name) {
  VarDesc var = rewriter.Var(name);
  var.dtype = DataType::kFloat32;
  if (!var.value.IsInitialized()) {
    return rewriter.AddBefore(next, CastOf(name, var.dtype), var);
  }
  Tensor floats(var.dtype, var.dims);
  ForEachDataType<kHalfTypes.bits>([&]<typename Half>() {
    if (var.value.dtype() != kDataTypeOf<Half>) return;
    kernels::WidenHalves(var.value.data<Half>(), floats.data<float>(),
                         floats.numel());
  });
  return rewriter.AddConstant(name, std::move(floats));
}

bool WidenHalfLayers(Program* program,
                     absl::flat_hash_set<std::string>* results) {
  Rewriter rewriter(program);
  // Backward, so that a layer is seen whole before any part of it.
  return rewriter.RunBackward([&](OpDesc& op) {
    if (op.outputs.size() != 1 || !op.outputs.contains("Out") ||
        op.outputs.at("Out").size() != 1) {
      return;
    }
    const DataType dtype = rewriter.Var(Out(op)).dtype;
    const bool widens = rewriter.Is(op, {"cast"}) &&
                        dtype == DataType::kFloat32 &&
                        kHalfTypes.contains(rewriter.Var(In(op)).dtype);
    if (!(widens || (kHalfTypes.contains(dtype) && op.type != "cast")) ||
        MakeBias(rewriter, &op)) {
      return;
    }
    Layer layer = LayerMatcher(rewriter).Match(op);
    if (layer.empty()) return;
    OpDesc narrowing = CastOf(
        LayerWidener(&rewriter, std::move(layer), op).Wide(Out(op)), dtype);
    narrowing.outputs = op.outputs;
    results->insert(Out(op));
    rewriter.Replace(&op, std::move(narrowing));
  });
}

}  // namespace oarlock
