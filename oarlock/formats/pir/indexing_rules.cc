// Slices, gathers and scatters.

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

constexpr const char* kStarts = "starts|StartsTensor|StartsTensorList";
constexpr const char* kEnds = "ends|EndsTensor|EndsTensorList";
constexpr const char* kSteps = "steps|StepsTensor|StepsTensorList";

PIR_MAPPINGS(
    {"slice", "slice", {"Input", kStarts, kEnds}, {{"infer_flags", ""}}},
    {"gather", "gather", {"X", "Index", "axis|Axis"}},
    {"gather_nd", "gather_nd", {"X", "Index"}},
    {"index_select", "index_select", {"X", "Index"}, {{"axis", "dim"}}},
    {"index_sample", "index_sample", {"X", "Index"}},
    {"take_along_axis",
     "take_along_axis",
     {"Input", "Index"},
     {{"axis", "Axis"}}},
    {"put_along_axis",
     "put_along_axis",
     {"Input", "Index", "Value"},
     {{"axis", "Axis"},
      {"reduce", "Reduce"},
      {"include_self", "Include_self"}}},
    {"scatter", "scatter", {"X", "Ids", "Updates"}},
    {"scatter_nd_add", "scatter_nd_add", {"X", "Index", "Updates"}},
    {"fill_diagonal", "fill_diagonal", {"X"}},
    {"fill_diagonal_tensor", "fill_diagonal_tensor", {"X", "Y"}},
    {"index_put", "index_put", {"x", "indices", "value"}},
    {"index_add", "index_add", {"X", "Index", "AddValue"}},
    {"nonzero", "where_index", {"Condition"}},
    {"masked_select", "masked_select", {"X", "Mask"}},
    {"one_hot", "one_hot_v2", {"X", "depth|depth_tensor"}},
    {"sequence_mask",
     "sequence_mask",
     {"X", "maxlen|MaxLenTensor"},
     {{"max_len", "maxlen"}}},
    {"diag", "diag_v2", {"X"}}, {"diagonal", "diagonal", {"Input"}});

// Going backward, Paddle 3 reads bounds as Python does.
AttributeMap PythonBounds() {
  return {{"minus_one_is_open", false}, {"clamps_start", false}};
}

PIR_RULE(strided_slice) {
  op.Map({"strided_slice",
          "strided_slice",
          {"Input", kStarts, kEnds, "strides|StridesTensor|StridesTensorList"}},
         PythonBounds());
}

PIR_RULE(set_value) {
  op.Map({"set_value", "set_value", {"Input", kStarts, kEnds, kSteps}},
         PythonBounds());
}

PIR_RULE(set_value_with_tensor) {
  op.Map({"set_value_with_tensor",
          "set_value",
          {"Input", "ValueTensor", kStarts, kEnds, kSteps}},
         PythonBounds());
}

PIR_RULE(tril) { op.Map({"tril", "tril_triu", {"X"}}, {{"lower", true}}); }
PIR_RULE(triu) { op.Map({"triu", "tril_triu", {"X"}}, {{"lower", false}}); }

}  // namespace
}  // namespace oarlock::formats::pir
