// Tensor arrays, which loops append to, and optionals, which hold one item or
// none. No operator changes one: each gives a new one, which shares its items.

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "oarlock/framework/ir/containers.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/kernels/cpu/movement/concatenate.h"
#include "oarlock/operators/control/control_flow.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class ArrayMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddArray() {
    AddTypeVar("T", kEveryType);
    AddInput("Array", "An array. Any empty list stands for an empty one.")
        .OfType("T")
        .AsContainer();
  }
  void AddIndex() {
    AddInput("I", "One element: the place. A negative one counts from the end.")
        .OfType(kIndexTypes);
  }
  void AddTypedResult(const char* comment) {
    AddOutput("Out", comment).OrContainer();
    AddAttr<int>("dtype",
                 "That of the items, for an array that is empty where the "
                 "program is typed.")
        .SetDefault(DataType::kFloat32);
    AddAttr<int>("rank",
                 "That of Out, or -1 to take what is known of the items.")
        .SetDefault(-1)
        .EqualGreaterThan(-1);
  }
};

struct ArrayOfMaker : ArrayMaker {
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "The items.")
        .OfType("T")
        .AsDuplicable()
        .AsDispensable()
        .OrContainer();
    AddOutput("Out", "The array or the optional.").AsContainer();
    AddAttr<int>("dtype", "That of the items, if there are none.")
        .SetDefault(DataType::kFloat32);
    AddAttr<bool>(
        "optional",
        "Whether to make an optional, of one tensor, one array or nothing.")
        .SetDefault(false);
    AddComment("Makes a tensor array.");
  }
};

struct WriteMaker : ArrayMaker {
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Array", "An array. Any empty list stands for an empty one.")
        .AsContainer();
    AddInput("X", "The item.").OfType("T");
    AddIndex();
    AddOutput("Out", "The new array.").AsContainer();
    AddAttr<bool>("inserts", "Whether the items from that place on move up.")
        .SetDefault(false);
    AddComment("Replaces an item of a tensor array, or appends one.");
  }
};

struct EraseMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddIndex();
    AddOutput("Out", "The new array.").AsContainer();
    AddComment("Removes an item from a tensor array.");
  }
};

struct ReadMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddIndex();
    AddTypedResult("The item.");
    AddComment("Takes an item of a tensor array or an optional.");
  }
};

struct LengthMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddOutput("Out", "0-D.").OfType(kTypes<int64_t>);
    AddComment("Counts the items of a tensor array or an optional.");
  }
};

struct ArrayToTensorMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddTypedResult("The items together.");
    AddOutput("OutIndex", "The size of each item along the axis.")
        .OfType(kTypes<int32_t>)
        .AsDispensable();
    AddAttr<int>("axis", "The axis to concatenate along.").SetDefault(0);
    AddAttr<bool>("use_stack", "Whether it is a new one.").SetDefault(false);
    AddComment("Concatenates the items of a tensor array.");
  }
};

// As for control flow, the results get their types during dtype inference,
// which also runs where ranks are unknown, and their sizes from the kernel.
class ArrayOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    if (ctx->HasInput("I")) CheckOneElement(*ctx, "I");
    if (ctx->Type() == "array_length") ctx->SetOutputDim("Out", {});
  }
};

class ArrayOfOp : public ArrayOp {
 public:
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    return {ElementType(ctx.Output("Out")->dtype()), ctx.GetPlace()};
  }
};

void SetType(const OpContext& ctx, const char* slot, DataType dtype,
             const DDim& dims) {
  Bodies::SetOutputTypes(
      ctx, slot, std::array{internal::TensorAccess::Describe(dtype, dims)});
}

DDim Inserted(const DDim& dims, int axis, Dim size) {
  if (!dims.has_rank() || dims.size() == kMaxRank) return DDim::UnknownRank();
  DDim longer = dims.Slice(0, axis);
  longer.push_back(size);
  for (const Dim rest : dims.Slice(axis, dims.size())) longer.push_back(rest);
  return longer;
}

// The type of `container` once it holds `item` too.
Tensor TypeWith(const Tensor& container, DataType type, const Tensor& item) {
  OARLOCK_ENFORCE(ItemType(type) == item.dtype() &&
                      (IsEmptyList(container) || container.dtype() == type),
                  errors::InvalidArgument("%s cannot hold %s",
                                          container.dtype(), item.dtype()));
  return Either(
      internal::TensorAccess::Describe(type, Inserted(item.dims(), 0, Dim())),
      container, 0);
}

struct ArrayOfType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    const std::vector<Tensor> items = Bodies::Inputs(*ctx, "X");
    const DataType item = items.empty()
                              ? DataTypeFromCode(ctx->Attr<int>("dtype"))
                              : items[0].dtype();
    const DataType type =
        ctx->Attr<bool>("optional") ? OptionalOf(item) : ArrayOf(item);
    Tensor result = internal::TensorAccess::Describe(type, {0});
    for (const Tensor& each : items) result = TypeWith(result, type, each);
    SetType(*ctx, "Out", type, result.dims());
  }
};

struct WrittenType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    const Tensor item = Bodies::Inputs(*ctx, "X")[0];
    const Tensor type =
        TypeWith(Bodies::Inputs(*ctx, "Array")[0], ArrayOf(item.dtype()), item);
    SetType(*ctx, "Out", type.dtype(), type.dims());
  }
};

struct ErasedType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    const Tensor array = Bodies::Inputs(*ctx, "Array")[0];
    DDim dims = array.dims();
    if (!dims.empty() && !IsEmptyList(array)) dims[0] = Dim();
    SetType(*ctx, "Out",
            IsContainer(array.dtype()) ? array.dtype() : ArrayOf(array.dtype()),
            dims);
  }
};

struct LengthType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    SetType(*ctx, "Out", DataType::kInt64, {});
  }
};

// For array_read, and for array_to_tensor, which has an axis.
struct ItemsType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    const Tensor array = Bodies::Inputs(*ctx, "Array")[0];
    const bool is_empty = IsEmptyList(array);
    DDim dims = is_empty || array.dims().empty()
                    ? DDim::UnknownRank()
                    : array.dims().Slice(1, array.dims().size());
    if (ctx->HasAttr("axis") && dims.has_rank()) {
      const int axis = ctx->Attr<int>("axis");
      if (ctx->Attr<bool>("use_stack")) {
        dims = Inserted(dims, DDim::Unknown(dims.size() + 1).Axis(axis), Dim());
      } else {
        dims[dims.Axis(axis)] = Dim();
      }
    }
    const int rank = ctx->Attr<int>("rank");
    if (rank >= 0 && !(dims.has_rank() && dims.size() == rank)) {
      dims = DDim::Unknown(rank);
    }
    SetType(*ctx, "Out",
            is_empty ? DataTypeFromCode(ctx->Attr<int>("dtype"))
                     : ItemType(array.dtype()),
            dims);
    if (ctx->HasAttr("axis")) {
      SetType(*ctx, "OutIndex", DataType::kInt32, {Dim()});
    }
  }
};

// A negative index counts from the end. It may be up to `spare` past the last.
int64_t ReadIndex(const ExecutionContext& ctx, int spare) {
  const Tensor& array = *ctx.Input("Array");
  const int64_t length = array.numel();
  const auto index = ctx.Input("I")->at(0).To<int64_t>();
  OARLOCK_ENFORCE(length > 0 || !IsOptional(array.dtype()),
                  errors::OutOfRange("the optional holds nothing"));
  OARLOCK_ENFORCE(
      index >= -length && index < length + spare,
      errors::OutOfRange("an array of %d has no place %d", length, index));
  return index < 0 ? index + length : index;
}

void CheckResult(const ExecutionContext& ctx, DataType dtype,
                 const DDim& dims) {
  const DataType expected = ctx.Output("Out")->dtype();
  const int rank = ctx.Attr<int>("rank");
  OARLOCK_ENFORCE(
      dtype == expected && (rank < 0 || rank == dims.size()),
      errors::InvalidArgument("the result is %s%s, not %s of rank %d", dtype,
                              dims, expected, rank));
}

// Items are copies, since an input's memory is soon reused.
class ArrayOfKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    std::vector<Tensor> items;
    for (const Tensor* x : ctx.MultiInput("X")) {
      items.push_back(x->CopyTo(CPUPlace()));
    }
    Tensor* out = ctx.Output("Out");
    *out = Tensor::FromItems(out->dtype(), items);
  }
};

class WriteKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t index = ReadIndex(ctx, /*spare=*/1);
    Tensor old = *ctx.Input("Array");
    Tensor* out = ctx.Output("Out");
    ConformTo(out->dtype(), &old);
    *out = WithItem(old, index, ctx.Input("X")->CopyTo(CPUPlace()));
    for (int64_t i = index; ctx.Attr<bool>("inserts") && i < old.numel(); ++i) {
      *out = WithItem(*out, i + 1, ItemAt(old, i));
    }
  }
};

class EraseKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& old = *ctx.Input("Array");
    Tensor rest = old;
    for (int64_t i = ReadIndex(ctx, /*spare=*/0) + 1; i < old.numel(); ++i) {
      rest = WithItem(rest, i - 1, ItemAt(old, i));
    }
    *ctx.Output("Out") = rest.Resize({old.numel() - 1});
  }
};

class ReadKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& item =
        ItemAt(*ctx.Input("Array"), ReadIndex(ctx, /*spare=*/0));
    CheckResult(ctx, item.dtype(), item.dims());
    *ctx.Output("Out") = item.CopyTo(CPUPlace());
    ctx.Output("Out")->set_lod({});
  }
};

class LengthKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<int64_t>() = ctx.Input("Array")->numel();
  }
};

class ArrayToTensorKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    OARLOCK_ENFORCE_GT(ctx.Input("Array")->numel(), 0,
                       errors::InvalidArgument("the array is empty"));
    std::vector<Tensor> items = ctx.Input("Array")->items();
    const int given = ctx.Attr<int>("axis");
    for (Tensor& item : items) {
      if (!ctx.Attr<bool>("use_stack")) break;
      item.Resize(Inserted(
          item.dims(), DDim::Unknown(item.dims().size() + 1).Axis(given), 1));
    }

    const DataType dtype = items[0].dtype();
    DDim dims = items[0].dims();
    const int axis = dims.Axis(given);
    const int64_t inner = dims.Slice(axis + 1, dims.size()).numel();
    dims[axis] = 0;
    std::vector<kernels::ColumnBlock> blocks;
    std::vector<int32_t> sizes;
    for (const Tensor& item : items) {
      DDim others = item.dims();
      if (others.size() == dims.size()) others[axis] = dims[axis];
      OARLOCK_ENFORCE(others == dims, errors::InvalidArgument(
                                          "shapes %s and %s cannot be joined",
                                          items[0].dims(), item.dims()));
      const int64_t size = item.dims()[axis];
      blocks.push_back({item.raw_data(), dims[axis] * inner, size * inner});
      sizes.push_back(static_cast<int32_t>(size));
      dims[axis] += size;
    }
    CheckResult(ctx, dtype, dims);
    void* out = ctx.Output("Out")->Resize(dims).mutable_data(CPUPlace(), dtype);
    if (dims.numel() > 0) {
      kernels::Concatenate(ctx.device_context<CPUDeviceContext>(),
                           SizeOf(dtype), dims.Slice(0, axis).numel(), blocks,
                           out);
    }
    if (ctx.HasOutput("OutIndex")) {
      *ctx.Output("OutIndex") = Tensor::FromVector({sizes.size()}, sizes);
    }
  }
};

REGISTER_OPERATOR(array_of, ArrayOfOp, ArrayOfMaker, ArrayOfType);
REGISTER_OP_KERNELS(array_of, ArrayOfKernel, kEveryType);
REGISTER_OPERATOR(array_write, ArrayOp, WriteMaker, WrittenType);
REGISTER_OP_KERNELS(array_write, WriteKernel, kEveryType);
REGISTER_OP_VERSION(array_write)
    .AddCheckpoint("Gives an array, and no longer a list of bytes.",
                   OpVersionDesc());
REGISTER_OPERATOR(array_erase, ArrayOp, EraseMaker, ErasedType);
REGISTER_OP_KERNELS(array_erase, EraseKernel, kEveryType);
REGISTER_OPERATOR(array_read, ArrayOp, ReadMaker, ItemsType);
REGISTER_OP_KERNELS(array_read, ReadKernel, kEveryType);
REGISTER_OPERATOR(array_length, ArrayOp, LengthMaker, LengthType);
REGISTER_OP_KERNELS(array_length, LengthKernel, kEveryType);
REGISTER_OPERATOR(array_to_tensor, ArrayOp, ArrayToTensorMaker, ItemsType);
REGISTER_OP_KERNELS(array_to_tensor, ArrayToTensorKernel, kEveryType);

}  // namespace
}  // namespace oarlock
