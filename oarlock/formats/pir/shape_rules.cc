// What changes a tensor's shape, or tells it.

#include <algorithm>

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

PIR_MAPPINGS(
    {"shape", "shape", {"Input"}}, {"shape64", "shape64", {"Input"}},
    {"numel", "size", {"Input"}},
    {"reshape", "reshape2", {"X", "shape|Shape|ShapeTensor"}, {}, {"Out"}},
    {"view_shape", "reshape2", {"X"}, {{"dims", "shape"}}, {"Out"}},
    {"flatten", "flatten_contiguous_range", {"X"}, {}, {"Out"}},
    {"unsqueeze",
     "unsqueeze2",
     {"X", "axes|AxesTensor|AxesTensorList"},
     {},
     {"Out"}},
    {"transpose", "transpose2", {"X"}, {{"perm", "axis"}}},
    {"concat", "concat", {"X", "axis|AxisTensor"}},
    {"split",
     "split",
     {"X", "sections|SectionsTensor|SectionsTensorList", "axis|AxisTensor"}},
    {"split_with_num", "split", {"X", "axis|AxisTensor"}},
    {"stack", "stack", {"X"}}, {"unstack", "unstack", {"X"}},
    {"unbind", "unbind", {"X"}},
    {"expand", "expand_v2", {"X", "shape|Shape|expand_shapes_tensor"}},
    {"expand_as", "expand_as_v2", {"X", "Y"}},
    {"broadcast_tensors", "broadcast_tensors", {"X"}},
    {"meshgrid", "meshgrid", {"X"}},
    {"tile", "tile", {"X", "repeat_times|RepeatTimes|repeat_times_tensor"}},
    {"repeat_interleave",
     "repeat_interleave",
     {"X"},
     {{"repeats", "Repeats"}, {"axis", "dim"}, {"output_size", ""}}},
    {"repeat_interleave_with_tensor_index",
     "repeat_interleave",
     {"X", "RepeatsTensor"},
     {{"axis", "dim"}, {"output_size", ""}}},
    {"crop",
     "crop_tensor",
     {"X", "shape|Shape|ShapeTensor", "offsets|Offsets|OffsetsTensor"}},
    {"is_empty", "is_empty", {"X"}}, {"share_data", "share_data", {"X"}},
    {"flip", "flip", {"X"}}, {"reverse", "flip", {"X", "axis"}});

bool AddCopyRules() {
  for (const char* name : {"memcpy", "memcpy_d2h", "memcpy_h2d"}) {
    AddRule(name, [](Translation& op) {
      op.Ignore("dst_place_type");
      op.Set(op.In(0));
    });
  }
  return true;
}
[[maybe_unused]] const bool kHasCopyRules = AddCopyRules();

PIR_RULE(squeeze) {
  const Expr axes = op.Ints(1);
  // An axis goes for certain only if the export fixes its size at 1. For any
  // other, the file's rank is Paddle's guess, and the run decides.
  const DDim& stated = op.StatedDims(0);
  const Int64s listed = ConstantInts(axes).value_or(Int64s());
  const bool all_go = op.In(0).dims().has_rank() && !listed.empty() &&
                      std::ranges::all_of(listed, [&](int64_t axis) {
                        return axis >= -stated.size() && axis < stated.size() &&
                               stated[stated.Axis(axis)] == 1;
                      });
  op.Set(Apply("squeeze2", {{"X", op.In(0)}, {"AxesTensor", axes}},
               {{"strict", all_go}}));
}

PIR_RULE(roll) {
  op.Map({"roll", "roll", {"X", ""}}, {}, {{"ShiftsTensor", op.Ints(1)}});
}
PIR_RULE(pad) {
  op.Map({"pad", "pad", {"X", ""}}, {},
         {{"PadValue", CastTo(op.In(1), op.In(0).dtype())}});
}
PIR_RULE(pad3d) {
  op.Map({"pad3d", "pad3d", {"X", ""}, {{"pad_value", "value"}}}, {},
         {{"Paddings", op.Ints(1)}});
}

}  // namespace
}  // namespace oarlock::formats::pir
