// Tensors that follow another's shape, ranges and random numbers.

#include "oarlock/formats/paddle/op_reader.h"
#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

constexpr const char* kShape = "shape|ShapeTensor|ShapeTensorList";

PIR_MAPPINGS(
    {"empty", "fill_constant", {kShape}},
    {"full_batch_size_like", "fill_constant_batch_size_like", {"Input"}},
    {"linspace", "linspace", {"Start", "Stop", "Num"}},
    {"uniform", "uniform_random", {kShape, "min", "max"}},
    {"gaussian", "gaussian_random", {kShape}}, {"randint", "randint", {kShape}},
    {"multinomial", "multinomial", {"X", "num_samples"}},
    {"bernoulli", "bernoulli", {"X"}});

DataType ResultDtype(Translation& op) {
  op.Ignore("dtype");
  return ResultType(op).dtype;
}

PIR_RULE(full_like) {
  const DataType dtype = ResultDtype(op);
  const auto value = op.Constants(1);
  if (value && value->size() == 1) {
    const Scalar meant =
        IntendedFillValue(value->front(), dtype).value_or(value->front());
    op.Set(
        Apply("fill_any_like", op.In(0), {{"value", meant}, {"dtype", dtype}}));
  } else {
    op.Set(
        Apply("fill_constant",
              {{"ShapeTensor", ShapeOf(op.In(0))}, {"ValueTensor", op.In(1)}},
              {{"dtype", dtype}}));
  }
}

PIR_RULE(fill) { Translate_full_like(op); }
PIR_RULE(empty_like) {
  op.Set(Apply("fill_any_like", op.In(0),
               {{"value", 0}, {"dtype", ResultDtype(op)}}));
}

PIR_RULE(arange) {
  const DataType dtype = ResultDtype(op);
  // Bounds of another dtype decide the length before they are rounded.
  DataType common = op.In(0).dtype();
  if (op.In(1).dtype() != common || op.In(2).dtype() != common) {
    const DataTypeSet given = {common, op.In(1).dtype(), op.In(2).dtype()};
    common = (given - kEveryIntegerType).empty() ? DataType::kInt64
                                                 : DataType::kFloat64;
  }
  op.Set(CastTo(Apply("range", {{"Start", CastTo(op.In(0), common)},
                                {"End", CastTo(op.In(1), common)},
                                {"Step", CastTo(op.In(2), common)}}),
                dtype));
}

PIR_RULE(eye) {
  const Expr rows = op.Ints(0);
  const Expr columns =
      ConstantInts(op.Ints(1)) == Int64s{-1} ? rows : op.Ints(1);
  Expr eye = Apply("fill_constant", {{"ShapeTensor", Concat({rows, columns})}},
                   {{"value", 1}, {"dtype", ResultDtype(op)}});
  for (const bool lower : {false, true}) {
    eye = Apply("tril_triu", eye, {{"lower", lower}});
  }
  op.Set(eye);
}

}  // namespace
}  // namespace oarlock::formats::pir
