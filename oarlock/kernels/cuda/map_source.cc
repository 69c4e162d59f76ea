#include "oarlock/kernels/cuda/map_source.h"

#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "oarlock/kernels/for_each_index.h"
#include "oarlock/kernels/strided_space.h"

namespace oarlock::cuda {
namespace {

static_assert(MapArguments::kMostAxes == kMaxRank);

constexpr const char* kKernel = R"(#include "oarlock/kernels/cuda/map_prelude.h"
using namespace oarlock;
using namespace oarlock::cuda;
using namespace oarlock::kernels;

extern "C" __global__ void generated(
    int64_t count, const __grid_constant__ MapArguments args) {
  for (int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
       index < count; index += int64_t{gridDim.x} * blockDim.x) {
    const Cursor<$0, $1> cursor(args, index);
$2    Pack<$3, $0> out;
#pragma unroll
    for (int lane = 0; lane < $0; ++lane) {
$4      out.at[lane] = Narrow<$3>($5);
    }
    cursor.Store(out);
  }
}
)";

std::string TypeName(DataType dtype) {
  switch (dtype) {
#define OARLOCK_INTERNAL_CASE(dtype, Type, name) \
  case DataType::dtype:                          \
    return #Type;
    OARLOCK_INTERNAL_FOR_EACH_DATA_TYPE(OARLOCK_INTERNAL_CASE)
#undef OARLOCK_INTERNAL_CASE
    case DataType::kUndefined:
      break;
  }
  throw errors::InvalidArgument("the dtype is undefined");
}

std::string ComputeTypeName(DataType dtype) {
  return TypeName(VisitDataType(
      dtype, []<typename T>() { return kDataTypeOf<ComputeType<T>>; }));
}

// As MapArguments::Constant() reads it.
int64_t BitsOf(const Scalar& value, DataType dtype) {
  return VisitDataType(dtype, [&]<typename T>() -> int64_t {
    const auto number = value.To<ComputeType<T>>();
    if constexpr (std::is_same_v<ComputeType<T>, float>) {
      return std::bit_cast<uint32_t>(number);
    } else if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<int64_t>(number);
    } else {
      return number;
    }
  });
}

}  // namespace

std::string MapSource::Input(DataType dtype) {
  inputs_.push_back(dtype);
  return absl::StrCat("Widen(in", inputs_.size() - 1, ".at[lane])");
}

std::string MapSource::Constant(const Scalar& value, DataType dtype) {
  OARLOCK_ENFORCE_LT(
      constants_.size(), MapArguments::kMostConstants,
      errors::OutOfRange("a generated kernel has at most %d constants",
                         MapArguments::kMostConstants));
  constants_.push_back(BitsOf(value, dtype));
  return absl::Substitute("args.Constant<$0>($1)", ComputeTypeName(dtype),
                          constants_.size() - 1);
}

std::string MapSource::Step(std::string_view expression,
                            const std::vector<std::string>& operands,
                            DataType dtype, DataType result) {
  if (result == DataType::kUndefined) result = dtype;
  std::string name = absl::StrCat("v", step_count_++);
  absl::SubstituteAndAppend(
      &steps_, "      $0 $1;\n      {\n        using T = $2;\n",
      ComputeTypeName(result), name, ComputeTypeName(dtype));
  for (size_t i = 0; i < operands.size(); ++i) {
    absl::SubstituteAndAppend(&steps_, "        const auto $0 = $1;\n",
                              static_cast<char>('x' + i), operands[i]);
  }
  absl::SubstituteAndAppend(&steps_,
                            "        $0 = Widen(Narrow<$1>(($2)));\n      }\n",
                            name, TypeName(result), std::string(expression));
  return name;
}

std::string MapSource::Activate(const kernels::Activation& activation,
                                std::string_view value, DataType dtype) {
  std::string fields =
      absl::StrCat("Activation::Kind{", static_cast<int>(activation.kind), "}");
  for (const float field :
       {activation.slope, activation.offset, activation.low, activation.high}) {
    absl::StrAppend(&fields, ", ", Constant(field, DataType::kFloat32));
  }
  return absl::StrCat("Activate<", ComputeTypeName(dtype), ">({", fields, "}, ",
                      std::string(value), ")");
}

bool MapSource::ChecksValues() const {
  return absl::StrContains(steps_, "args.Checked");
}

int MapSource::Width(DataType output) const {
  size_t widest = SizeOf(output);
  for (const DataType input : inputs_) widest = std::max(widest, SizeOf(input));
  return kPackWidth<uint8_t> / static_cast<int>(widest);
}

std::string MapSource::Text(std::string_view result, DataType output) const {
  std::string loads;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    absl::SubstituteAndAppend(&loads,
                              "    const auto in$0 = cursor.Load<$1>($0);\n", i,
                              TypeName(inputs_[i]));
  }
  return absl::Substitute(kKernel, Width(output), inputs_.size() + 1, loads,
                          TypeName(output), steps_, std::string(result));
}

MapLaunch::MapLaunch(Gpu* gpu, const MapSource& source, std::string_view result,
                     DataType output, const DDim& dims,
                     std::vector<Strides> strides)
    : gpu_(gpu), kernel_(gpu->Compile(source.Text(result, output))) {
  Strides sizes{};
  const Strides order = strides.back();
  arguments_.rank = kernels::internal::MergeAxes(dims, order, strides, &sizes);
  std::ranges::copy(sizes, arguments_.sizes);
  for (size_t i = 0; i < strides.size(); ++i) {
    std::ranges::copy(strides[i], arguments_.operands[i].strides);
  }
  std::ranges::copy(source.constants(), arguments_.constants);
  if (dims.numel() == 0) return;
  const int64_t row = sizes[arguments_.rank - 1];
  arguments_.packs_per_row = ((row - 1) / source.Width(output)) + 1;
  packs_ = dims.numel() / row * arguments_.packs_per_row;
}

void MapLaunch::ReportFaultsAt(std::string where) {
  faults_ = gpu_->Watch([where = std::move(where)](int64_t fault) {
    return (fault == MapArguments::kZeroDivisor
                ? errors::InvalidArgument("integer division by zero")
                : errors::InvalidArgument("X must be from 0 to 1"))
        .In(where);
  });
  arguments_.faults = *faults_;
}

void MapLaunch::Run() const {
  gpu_->Launch(kernel_, kernels::internal::BlocksFor(packs_), packs_,
               &arguments_);
}

}  // namespace oarlock::cuda
