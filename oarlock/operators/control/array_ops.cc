// Paddle's tensor arrays, which loops append to. An array is a 1-D uint8 tensor
// that holds, for each item, its dtype, rank and sizes as int64 and then its
// elements. So it passes through `if` and `while` like any tensor.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/movement/concatenate.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

using Bytes = std::span<const uint8_t>;

struct Item {
  DataType dtype;
  DDim dims;
  Bytes elements;
};

Bytes BytesOf(const Tensor& tensor) {
  return {static_cast<const uint8_t*>(tensor.raw_data()), tensor.byte_size()};
}

std::vector<Item> Unpack(const ExecutionContext& ctx) {
  Bytes rest = BytesOf(*ctx.Input("Array"));
  const auto take = [&](int64_t count) {
    OARLOCK_ENFORCE(
        count >= 0 && count <= std::ssize(rest),
        errors::InvalidArgument("Array was not made by array_write"));
    return std::exchange(rest, rest.subspan(count)).first(count);
  };
  const auto number = [&] {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
    return value;
  };
  std::vector<Item> items;
  while (!rest.empty()) {
    const DataType dtype = DataTypeFromCode(number());
    DDim dims;
    for (int64_t rank = number(); rank > 0; --rank) dims.push_back(number());
    Dim bytes = dims.is_known() ? dims.numel() : Dim();
    items.push_back({dtype, dims, take(bytes *= SizeOf(dtype))});
  }
  return items;
}

void Pack(const Item& item, std::vector<uint8_t>* array) {
  std::vector<int64_t> header = item.dims.ToVector();
  header.insert(header.begin(),
                {static_cast<int64_t>(item.dtype), item.dims.size()});
  const auto* start = reinterpret_cast<const uint8_t*>(header.data());
  array->insert(array->end(), start, start + (header.size() * sizeof(int64_t)));
  array->insert(array->end(), item.elements.begin(), item.elements.end());
}

// A negative index counts from the end. It may be up to `spare` past the last.
size_t ReadIndex(const ExecutionContext& ctx, int64_t length, int spare) {
  const auto index = ctx.Input("I")->at(0).To<int64_t>();
  OARLOCK_ENFORCE(
      index >= -length && index < length + spare,
      errors::OutOfRange("an array of %d has no place %d", length, index));
  return index < 0 ? index + length : index;
}

class ArrayMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddArray() {
    AddTypeVar("A", kTypes<uint8_t>);
    AddInput("Array",
             "What array_write made; any empty tensor is an empty array.")
        .OfType("A");
  }
  void AddIndex() {
    AddInput("I", "One element: the place.").OfType(kIndexTypes);
  }
  void AddTypedResult(const char* comment) {
    AddOutput("Out", comment);
    AddAttr<int>("dtype", "That of the items.").SetDefault(DataType::kFloat32);
    AddAttr<int>("rank", "That of Out, or -1 if it is not known.")
        .SetDefault(-1)
        .EqualGreaterThan(-1);
  }
  // An array of the 1-D float32 [0].
  static SampleInput OneItem() {
    std::vector<Scalar> bytes(28, 0);
    bytes[0] = static_cast<int>(DataType::kFloat32);
    bytes[8] = bytes[16] = 1;
    return {"Array", {28}, bytes};
  }
};

struct WriteMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddInput("X", "The item.");
    AddIndex();
    AddOutput("Out", "The new array.").OfType("A");
    AddSample({OneItem(), {"I", {1}, {1}}});
    AddComment("Replaces an item of a tensor array, or appends one.");
  }
};

struct ReadMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddIndex();
    AddTypedResult("The item.");
    AddSample({OneItem(), {"I", {1}, {0}}});
    AddComment("Takes an item of a tensor array.");
  }
};

struct LengthMaker : ArrayMaker {
  void Make() override {
    AddArray();
    AddOutput("Out", "0-D.").OfType(kTypes<int64_t>);
    AddSample({OneItem()});
    AddComment("Counts the items of a tensor array.");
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
    AddSample({OneItem()});
    AddComment("Concatenates the items of a tensor array.");
  }
};

class ArrayOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    if (ctx->HasInput("I")) CheckOneElement(*ctx, "I");
    if (ctx->HasOutput("OutIndex")) ctx->SetOutputDim("OutIndex", {Dim()});
    const int rank =
        ctx->HasAttr("rank") ? ctx->Attr<int>("rank") : int{ctx->HasInput("X")};
    ctx->SetOutputDim("Out",
                      rank < 0 ? DDim::UnknownRank() : DDim::Unknown(rank));
  }
};

class ItemType : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    ctx->SetOutputDataType("Out", DataTypeFromCode(ctx->Attr<int>("dtype")));
  }
};

// Sizes Out for items like `item`.
void* StartResult(const ExecutionContext& ctx, const Item& item,
                  const DDim& dims) {
  Tensor* out = ctx.Output("Out");
  const int rank = ctx.Attr<int>("rank");
  OARLOCK_ENFORCE(
      item.dtype == out->dtype() && (rank < 0 || rank == dims.size()),
      errors::InvalidArgument("the result is %s%s, not %s of rank %d",
                              item.dtype, dims, out->dtype(), rank));
  return out->Resize(dims).mutable_data(CPUPlace(), item.dtype);
}

class WriteKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    std::vector<Item> items = Unpack(ctx);
    const size_t index = ReadIndex(ctx, std::ssize(items), /*spare=*/1);
    items.resize(std::max(items.size(), index + 1));
    items[index] = {x.dtype(), x.dims(), BytesOf(x)};
    std::vector<uint8_t> array;
    for (const Item& item : items) Pack(item, &array);
    *ctx.Output("Out") = Tensor::FromVector({array.size()}, array);
  }
};

class ReadKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const std::vector<Item> items = Unpack(ctx);
    const Item& item = items[ReadIndex(ctx, std::ssize(items), /*spare=*/0)];
    std::ranges::copy(item.elements,
                      static_cast<uint8_t*>(StartResult(ctx, item, item.dims)));
  }
};

class LengthKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<int64_t>() = std::ssize(Unpack(ctx));
  }
};

class ArrayToTensorKernel : public OpKernel<uint8_t> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    std::vector<Item> items = Unpack(ctx);
    OARLOCK_ENFORCE(!items.empty(),
                    errors::InvalidArgument("the array is empty"));
    const int given = ctx.Attr<int>("axis");
    for (Item& item : items) {
      if (!ctx.Attr<bool>("use_stack")) break;
      item.dims.push_back(1);
      for (int i = item.dims.size() - 1; i > item.dims.Axis(given); --i) {
        std::swap(item.dims[i], item.dims[i - 1]);
      }
    }

    DDim dims = items[0].dims;
    const int axis = dims.Axis(given);
    const int64_t inner = dims.Slice(axis + 1, dims.size()).numel();
    dims[axis] = 0;
    std::vector<kernels::ColumnBlock> blocks;
    std::vector<int32_t> sizes;
    for (const Item& item : items) {
      DDim others = item.dims;
      if (others.size() == dims.size()) others[axis] = dims[axis];
      OARLOCK_ENFORCE(item.dtype == items[0].dtype && others == dims,
                      errors::InvalidArgument("%s%s and %s%s cannot be joined",
                                              items[0].dtype, items[0].dims,
                                              item.dtype, item.dims));
      const int64_t bytes = inner * static_cast<int64_t>(SizeOf(item.dtype));
      blocks.push_back(
          {item.elements.data(), dims[axis] * bytes, item.dims[axis] * bytes});
      sizes.push_back(static_cast<int32_t>(item.dims[axis]));
      dims[axis] += item.dims[axis];
    }
    void* out = StartResult(ctx, items[0], dims);
    if (dims.numel() > 0) {
      kernels::Concatenate(ctx.device_context<CPUDeviceContext>(), 1,
                           dims.Slice(0, axis).numel(), blocks, out);
    }
    if (ctx.HasOutput("OutIndex")) {
      *ctx.Output("OutIndex") = Tensor::FromVector({sizes.size()}, sizes);
    }
  }
};

REGISTER_OPERATOR(array_write, ArrayOp, WriteMaker);
REGISTER_OP_CPU_KERNEL(array_write, WriteKernel);
REGISTER_OPERATOR(array_read, ArrayOp, ReadMaker, ItemType);
REGISTER_OP_CPU_KERNEL(array_read, ReadKernel);
REGISTER_OPERATOR(array_length, ArrayOp, LengthMaker);
REGISTER_OP_CPU_KERNEL(array_length, LengthKernel);
REGISTER_OPERATOR(array_to_tensor, ArrayOp, ArrayToTensorMaker, ItemType);
REGISTER_OP_CPU_KERNEL(array_to_tensor, ArrayToTensorKernel);

}  // namespace
}  // namespace oarlock
