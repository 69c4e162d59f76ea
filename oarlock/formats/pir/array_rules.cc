// Tensor arrays.

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

PIR_MAPPINGS({"array_write_", "array_write", {"Array", "X", "I"}},
             {"array_length", "array_length", {"Array"}});

PIR_RULE(create_array) {
  // An empty array takes the dtype of its first item.
  op.Ignore("dtype");
  op.Set(Apply("array_of", ExprInputs()));
}

PIR_RULE(assign_array) { op.Set(op.In(0)); }

// The rank that Paddle declares for an item is often wrong.
AttributeMap ItemType(const Translation& op) {
  const Result& result = op.Declared(0);
  if (result.types.size() != 1) {
    Translation::Refuse("a result that is no tensor");
  }
  return {{"dtype", result.types[0].dtype}};
}

PIR_RULE(array_read) {
  op.Map({"array_read", "array_read", {"Array", "I"}}, ItemType(op));
}

PIR_RULE(slice_array_dense) {
  op.Set(Apply("array_read", {{"Array", op.In(0)}, {"I", op.Ints(1)}},
               ItemType(op)));
}

PIR_RULE(array_to_tensor) {
  op.Map({"array_to_tensor", "array_to_tensor", {"Array"}}, ItemType(op));
}

}  // namespace
}  // namespace oarlock::formats::pir
