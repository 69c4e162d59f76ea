// Constants and fills.

#include "oarlock/formats/paddle/op_reader.h"
#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

DataType DtypeAttr(Translation& op) {
  return DataTypeFromCode(op.Attr<int>("dtype"));
}

Scalar AsMeant(Scalar value, DataType dtype) {
  return IntendedFillValue(value, dtype).value_or(value);
}

PIR_RULE(full) {
  const DataType dtype = DtypeAttr(op);
  const Scalar value = AsMeant(op.Attr<Scalar>("value"), dtype);
  // `full_` has the tensor that it overwrites as an operand.
  op.Map({"full", "fill_constant", {""}}, {{"dtype", dtype}, {"value", value}});
}

PIR_RULE(full_with_tensor) {
  const DataType dtype = DtypeAttr(op);
  AttributeMap attrs = {{"dtype", dtype}};
  const auto value = op.Constants(0);
  const bool is_known = value && value->size() == 1;
  if (is_known) attrs["value"] = AsMeant(value->front(), dtype);
  op.Map({"full_with_tensor",
          "fill_constant",
          {is_known ? "" : "ValueTensor", "shape|ShapeTensor|ShapeTensorList"}},
         attrs);
}

PIR_RULE(full_int_array) {
  const auto values = op.Attr<std::vector<Scalar>>("value");
  op.Set(Expr(Tensor::FromValues(DtypeAttr(op), {values.size()}, values)));
}

PIR_RULE(assign_value) {
  const DataType dtype = DtypeAttr(op);
  auto values = op.Attr<std::vector<Scalar>>("values");
  for (Scalar& value : values) value = AsMeant(value, dtype);
  const DDim dims(op.Attr<Int64s>("shape"));
  op.Set(Expr(Tensor::FromValues(dtype, dims, values)));
}

PIR_RULE(assign) { op.Set(op.In(0)); }
PIR_RULE(assign_out_) { op.Set(op.In(0)); }

}  // namespace
}  // namespace oarlock::formats::pir
