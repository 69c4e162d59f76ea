#include <algorithm>
#include <string>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

constexpr IntListArgument kNewShape = {.tensor = "Shape",
                                       .list = "ShapeTensor",
                                       .attribute = "shape",
                                       .list_comes_first = true};

class ReshapeOpMaker : public SameElementsOpMaker {
 public:
  void Make() override {
    SameElementsOpMaker::Make();
    kNewShape.Declare(this, "the new shape");
    AddAttr<bool>("allow_zero", "Whether 0 is a size like any other.")
        .SetDefault(false);
    AddSample({{"X", {3, 4}}}, {{"shape", {-1, 2}}});
    AddComment(
        "Gives a tensor another shape. In it, 0 stands for the size that X has "
        "on that axis, if it has the axis, and one -1 for whatever size keeps "
        "the number of elements.");
  }
};

// The size that `entry`, which is not negative, asks for on `axis`.
Dim SizeFor(const SymbolicInt& entry, const DDim& x, int axis) {
  const Dim size = entry.dim();
  if (axis >= x.size()) return size;
  if (size == 0) return x[axis];
  // A symbolic size that turns out to be 0 would mean "copy X's size".
  return size.min() > 0 || SameSize(size, x[axis]) ? size : Dim();
}

// The numbers of a shape multiplied out, and its other dimensions.
struct Factors {
  explicit Factors(const DDim& dims) {
    for (const Dim dim : dims) {
      if (dim.is_known()) {
        number *= dim;
      } else {
        symbols.push_back(dim);
      }
    }
  }

  Dim number = 1;
  std::vector<Dim> symbols;
};

// The size that gives `rest` as many elements as `x`, if both have some.
// Unknown if there is none, or it depends on the run.
Dim Quotient(const DDim& x, const DDim& rest) {
  Factors above(x);
  const Factors below(rest);
  if (below.number == 0 || above.number % below.number != 0) return {};
  for (const Dim symbol : below.symbols) {
    const auto twin = std::ranges::find_if(
        above.symbols, [&](Dim dim) { return SameSize(dim, symbol); });
    if (twin == above.symbols.end()) return {};
    above.symbols.erase(twin);
  }
  Dim size = above.number / below.number;
  for (const Dim symbol : above.symbols) size *= symbol;
  return size;
}

Error Mismatch(const DDim& x, const IntList& shape) {
  std::string text;
  for (const SymbolicInt& entry : shape) {
    if (!text.empty()) text += ", ";
    text += entry.value() ? std::to_string(*entry.value()) : "?";
  }
  return errors::InvalidArgument("X has shape %s, which cannot become [%s]", x,
                                 text);
}

class ReshapeOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& ctx, const DDim& x) const override {
    const std::optional<IntList> shape = kNewShape.Read(ctx);
    if (!shape) return DDim::UnknownRank();
    const DDim copied = ctx.Attr<bool>("allow_zero") ? DDim() : x;
    DDim out;
    int open = -1;
    for (const SymbolicInt& entry : *shape) {
      const int64_t value = entry.value().value_or(0);
      OARLOCK_ENFORCE(
          value >= 0 || (value == -1 && open < 0),
          errors::InvalidArgument("dimension %d of the shape is %d, but only "
                                  "one may be negative, and that must be -1",
                                  out.size(), value));
      if (value < 0) open = out.size();
      out.push_back(value < 0 ? Dim() : SizeFor(entry, copied, out.size()));
    }

    // Any size that is not known follows from the rest, as a -1 does, unless
    // the rest may be empty.
    const bool has_minus_one = open >= 0;
    if (open < 0 && std::ranges::count(out, 0, &Dim::min) == 1 &&
        out.numel() == -1) {
      const Dim* size = std::ranges::find(out, 0, &Dim::min);
      if (!size->is_symbolic()) open = static_cast<int>(size - out.begin());
    }
    if (open >= 0) {
      out[open] = 1;
      const DDim rest = out;
      out[open] = Quotient(x, rest);
      // The run may yet give a size that does not fit, which is an error.
      if (!has_minus_one && !out[open].is_known() && !out[open].is_named()) {
        out[open] = Dim();
      }
      OARLOCK_ENFORCE(out[open].is_known() || !x.is_known() || !rest.is_known(),
                      Mismatch(x, *shape));
    }
    OARLOCK_ENFORCE(Compatible(x.numel(), out.numel()), Mismatch(x, *shape));
    return out;
  }
};

REGISTER_OPERATOR(reshape, ReshapeOp, ReshapeOpMaker);
REGISTER_OP_KERNELS(reshape, AnyDevice<SameElementsKernel>::Kernel, kEveryType);
REGISTER_OPERATOR(reshape2, ReshapeOp, WithXShape<ReshapeOpMaker>);
REGISTER_OP_KERNELS(reshape2, AnyDevice<SameElementsKernel>::Kernel,
                    kEveryType);

REGISTER_OP_GRADIENT(reshape, ReshapingGradient);
REGISTER_OP_GRADIENT(reshape2, ReshapingGradient);

}  // namespace
}  // namespace oarlock
