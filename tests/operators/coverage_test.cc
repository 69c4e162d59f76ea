#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/testing/op_case.h"

namespace oarlock {
namespace {

TEST(Coverage, EveryRegisteredKernelIsExercised) {
  // Those with bodies or arrays are tested by whole programs.
  auto ops = AllOps();
  std::erase_if(ops, [](const auto& op) { return op->schema->NeedsProgram(); });
  EXPECT_THAT(KernelsWithoutCases(ops), testing::IsEmpty());
}

TEST(Coverage, DeclaredDtypesAreThoseOfTheCpuKernels) {
  for (const auto& op : AllOps()) {
    ASSERT_FALSE(op->schema->type_vars.empty()) << op->type;
    DataTypeSet dtypes;
    for (const KernelInfo& kernel : op->kernels) {
      if (kernel.key.place_.is_cpu() && !kernel.is_implicit) {
        dtypes = dtypes | DataTypeSet{kernel.key.data_type_};
      }
    }
    EXPECT_EQ(op->schema->type_vars[0].allowed, dtypes) << op->type;
  }
}

TEST(Coverage, NoHalfOrIntegerIsLeftOutWithoutAReason) {
  for (const auto& op : AllOps()) {
    const DataTypeSet taken = op->KernelTypes(CPUDeviceContext::kDevice);
    DataTypeSet wanted;
    if (taken.contains(DataType::kFloat32)) wanted = kTypes<float16, bfloat16>;
    if (taken.contains(DataType::kInt32)) wanted = wanted | kEveryIntegerType;
    for (const RefusedTypes& refusal : op->schema->refusals) {
      wanted = wanted - refusal.dtypes;
    }
    EXPECT_EQ(wanted - taken, DataTypeSet()) << op->type;
  }
}

}  // namespace
}  // namespace oarlock
