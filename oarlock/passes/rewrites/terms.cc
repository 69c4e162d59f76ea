#include "oarlock/passes/rewrites/terms.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {

// Gives the terms for the results of one operator.
class Terms::Normalizer {
 public:
  Normalizer(Terms* terms, const OpDesc& op, int index)
      : terms_(*terms),
        op_(op),
        index_(index),
        is_ours_(GetOp(op.type)->is_built_in && !GetOp(op.type)->is_replaced) {}

  Term Result(const std::string& slot, size_t index) {
    std::optional<Term> term;
    if (slot == "Out") {
      term = Arithmetic();
      if (!term) term = Movement(index);
    }
    if (!term) {
      term = AsWritten(index == 0 ? slot : absl::StrCat(slot, " ", index));
    }
    term->producer = index_;
    return *std::move(term);
  }

 private:
  bool Is(OpTypes types) const {
    return is_ours_ && std::ranges::count(types, op_.type) > 0;
  }
  const Term* Input(std::string_view slot = "X") const {
    return &terms_.Of(In(op_, slot));
  }
  const VarDesc& Output(size_t index = 0) const {
    return *terms_.Of(op_.outputs.at("Out")[index]).var;
  }

  const Term* Keep(Term term) {
    if (!term.number) term.producer = index_;
    return &terms_.terms_.emplace_back(std::move(term));
  }
  const Term* Number(double value) { return Keep({.number = value}); }
  static Term Unary(const char* op, const Term* x) {
    return {.op = op, .operands = {{"X", x}}};
  }
  static Term Binary(const char* op, const Term* x, const Term* y,
                     bool commutes = true) {
    return {
        .op = op, .operands = {{"X", x}, {"Y", y}}, .is_commutative = commutes};
  }
  static Term Sum(const Term* x, const Term* y) {
    return Binary("elementwise_add", x, y);
  }
  static Term Product(const Term* x, const Term* y) {
    return Binary("elementwise_mul", x, y);
  }

  // Whether the operands line up by their last axes, as in NumPy.
  bool BroadcastsPlainly() const {
    if (!op_.attrs.contains("axis") || AttrOf<int>(op_, "axis") == -1) {
      return true;
    }
    const int gap =
        std::abs(Input()->var->dims.size() - Input("Y")->var->dims.size());
    return gap == 0 || AttrOf<int>(op_, "axis") == gap;
  }

  std::optional<Term> Arithmetic() {
    if (Is({"elementwise_add", "elementwise_mul", "elementwise_max",
            "elementwise_min", "equal", "not_equal", "logical_and",
            "logical_or", "logical_xor", "bitwise_and", "bitwise_or",
            "bitwise_xor"}) &&
        BroadcastsPlainly()) {
      return Binary(op_.type.c_str(), Input(), Input("Y"));
    }
    if (!kFloatTypes.contains(Output().dtype)) return std::nullopt;
    if (Is({"elementwise_sub", "elementwise_div", "elementwise_pow"}) &&
        BroadcastsPlainly()) {
      return OfTwo(Input(), Input("Y"));
    }
    if (Is({"matmul"}) && AttrOf<float>(op_, "alpha") == 1) {
      return Matmul(op_.attrs.at("transpose_X"), op_.attrs.at("transpose_Y"));
    }
    if (Is({"addmm"}) && AttrOf<float>(op_, "Alpha") == 1 &&
        AttrOf<float>(op_, "Beta") == 1) {
      return Sum(Keep(Matmul(false, false)), Input("Input"));
    }
    return op_.inputs.size() == 1 && op_.inputs.contains("X") ? OfOne(Input())
                                                              : std::nullopt;
  }

  Term Matmul(const Attribute& trans_x, const Attribute& trans_y) const {
    Term term = Binary("matmul_v2", Input(), Input("Y"), /*commutes=*/false);
    term.attrs = {{"trans_x", trans_x}, {"trans_y", trans_y}};
    return term;
  }

  Term OfTwo(const Term* x, const Term* y) {
    if (Is({"elementwise_pow"})) {
      return y->number ? Power(x, *y->number)
                       : Binary("elementwise_pow", x, y, /*commutes=*/false);
    }
    if (Is({"elementwise_sub"})) {
      return y->number ? Sum(x, Number(-*y->number))
                       : Binary("elementwise_sub", x, y, /*commutes=*/false);
    }
    if (y->number) return Product(x, Number(1 / *y->number));
    if (x->number == 1) return Unary("reciprocal", y);
    return Product(x, Keep(Unary("reciprocal", y)));
  }

  std::optional<Term> OfOne(const Term* x) {
    if (Is({"square"})) return Power(x, 2);
    if (Is({"rsqrt"})) return Power(x, -0.5);
    if (Is({"pow"})) return Power(x, AttrOf<float>(op_, "factor"));
    if (Is({"silu", "swish"})) {
      const float beta = Is({"swish"}) ? AttrOf<float>(op_, "beta") : 1;
      return Product(
          x, Keep(Unary("sigmoid",
                        beta == 1 ? x : Keep(Product(x, Number(beta))))));
    }
    if (!Is({"scale"})) return std::nullopt;
    const float factor = AttrOf<float>(op_, "scale");
    const float bias = AttrOf<float>(op_, "bias");
    if (bias == 0) return Product(x, Number(factor));
    if (factor == 1) return Sum(x, Number(bias));
    return AttrOf<bool>(op_, "bias_after_scale")
               ? Sum(Keep(Product(x, Number(factor))), Number(bias))
               : Product(Keep(Sum(x, Number(bias))), Number(factor));
  }

  Term Power(const Term* x, double exponent) {
    if (exponent == 2) return Product(x, x);
    if (exponent == 3) return Product(Keep(Product(x, x)), x);
    if (exponent == 0.5) return Unary("sqrt", x);
    if (exponent == -0.5) return Unary("reciprocal", Keep(Unary("sqrt", x)));
    if (exponent == -1) return Unary("reciprocal", x);
    return Binary("elementwise_pow", x, Number(exponent), /*commutes=*/false);
  }

  std::optional<Term> Movement(size_t index) const {
    if (Is({"split"})) return PartOfSplit(index);
    if (Is({"slice", "strided_slice"})) return Slice();
    if (!Is({"reshape", "reshape2", "flatten", "flatten2",
             "flatten_contiguous_range", "squeeze", "squeeze2", "unsqueeze",
             "unsqueeze2"})) {
      return std::nullopt;
    }
    // One size follows from the others.
    const DDim& dims = Output().dims;
    const auto is_open = [](Dim dim) {
      return !dim.is_known() && !dim.is_named();
    };
    if (!dims.has_rank() || std::ranges::count_if(dims, is_open) > 1) {
      return std::nullopt;
    }
    Term term = Unary("@reshape", Input());
    term.attrs["shape"] = dims.ToString();
    return term;
  }

  static Term Window(const Term* x, int axis, int64_t start, int64_t end) {
    Term term = Unary("@slice", x);
    term.attrs = {{"along", axis}, {"start", start}, {"end", end}};
    return term;
  }

  std::optional<Term> PartOfSplit(size_t index) const {
    const DDim& dims = Input()->var->dims;
    if (op_.inputs.contains("AxisTensor") || !dims.has_rank()) {
      return std::nullopt;
    }
    const int axis = dims.Axis(AttrOf<int>(op_, "axis"));
    Dim start = 0;
    for (size_t i = 0; i < index; ++i) {
      start += Output(i).dims.has_rank() ? Output(i).dims[axis] : Dim();
    }
    Dim end = start;
    end += Output(index).dims.has_rank() ? Output(index).dims[axis] : Dim();
    if (end.is_known()) return Window(Input(), axis, start, end);
    if (op_.inputs.size() > 1) return std::nullopt;
    Term term = Unary("@slice", Input());
    term.attrs = op_.attrs;
    term.attrs["axis"] = axis;
    term.attrs["part"] = static_cast<int>(index);
    return term;
  }

  // The one integer that attribute `name`, or a constant in its place, holds.
  std::optional<int64_t> OnlyInt(const std::string& name,
                                 const std::string& slot) const {
    for (const std::string& given : {slot + "Tensor", slot + "TensorList"}) {
      if (!op_.inputs.contains(given)) continue;
      if (op_.inputs.at(given).size() > 1 || !Input(given)->number) {
        return std::nullopt;
      }
      return Input(given)->var->value.at(0).To<int64_t>();
    }
    if (!op_.attrs.contains(name)) return 1;
    const auto values = op_.attrs.at(name)
                            .ConvertedLike(std::vector<int64_t>())
                            .Get<std::vector<int64_t>>();
    if (values.empty() && name == "strides") return 1;
    return values.size() == 1 ? std::optional(values[0]) : std::nullopt;
  }

  std::optional<Term> Slice() const {
    const Term* x = Input("Input");
    const auto axis = OnlyInt("axes", "Axes");
    const auto start = OnlyInt("starts", "Starts");
    const auto end = OnlyInt("ends", "Ends");
    if (!axis || !start || !end || OnlyInt("strides", "Strides") != 1 ||
        !x->var->dims.has_rank() ||
        !AttrOf<std::vector<int>>(op_, "decrease_axis").empty()) {
      return std::nullopt;
    }
    const int along = x->var->dims.Axis(*axis);
    const auto bounded = [size = x->var->dims[along]](int64_t at) {
      if (!size.is_known()) return at >= INT32_MAX ? INT64_MAX : at;
      return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
    };
    return Window(x, along, bounded(*start), bounded(*end));
  }

  Term AsWritten(std::string result) const {
    Term term = {
        .op = op_.type, .attrs = op_.attrs, .result = std::move(result)};
    for (const auto& [slot, names] : op_.inputs) {
      for (const std::string& name : names) {
        term.operands.emplace_back(slot, &terms_.Of(name));
      }
    }
    if (!is_ours_) return term;
    term.attrs.erase("in_dtype");
    if (Is({"transpose"})) term.op = "transpose2";
    if (op_.inputs.contains("X") && !Is({"stack", "unsqueeze", "unsqueeze2"}) &&
        !op_.type.starts_with("elementwise_")) {
      CountAxesFromFront(Input()->var->dims, &term.attrs);
    }
    return term;
  }

  static void CountAxesFromFront(const DDim& dims, AttributeMap* attrs) {
    const auto from_front = [&](auto axis) {
      return axis < 0 && dims.has_rank() ? axis + dims.size() : axis;
    };
    for (auto& [name, value] : *attrs) {
      if (!name.ends_with("axis") && name != "dim") continue;
      if (const int* axis = std::get_if<int>(&value.value())) {
        value = from_front(*axis);
      } else if (value.TypeName() == "int[]" || value.TypeName() == "int64[]") {
        auto axes = value.ConvertedLike(std::vector<int64_t>())
                        .Get<std::vector<int64_t>>();
        std::ranges::transform(axes, axes.begin(), from_front);
        value = axes;
      }
    }
  }

  Terms& terms_;
  const OpDesc& op_;
  int index_;
  bool is_ours_;
};

Terms::Terms(const Program& program) {
  for (const VarDesc& var : program.main().vars) {
    Term& term =
        *(by_name_[var.name] = &terms_.emplace_back(Term{.var = &var}));
    if (var.value.IsInitialized() && var.value.numel() == 1) {
      term.number = var.value.at(0).To<double>();
    }
  }
  const std::vector<OpDesc>& ops = program.main().ops;
  for (int index = 0; index < std::ssize(ops); ++index) {
    Normalizer normalizer(this, ops[index], index);
    for (const auto& [slot, names] : ops[index].outputs) {
      for (size_t i = 0; i < names.size(); ++i) {
        Term term = normalizer.Result(slot, i);
        term.var = Of(names[i]).var;
        *by_name_[names[i]] = std::move(term);
      }
    }
  }
}

}  // namespace oarlock
