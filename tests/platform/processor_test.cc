#include "oarlock/platform/processor.h"

#include <gtest/gtest.h>

#include "tests/support/files.h"

namespace oarlock {
namespace {

class Quota : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    root.Write(path, text);
  }

  ScratchFolder root;
};

TEST_F(Quota, IsTheLeastOfTheEnclosingGroupsRoundedUp) {
  Write("cpu.max", "max 100000\n");
  EXPECT_EQ(CoresInQuota(root / "", "/"), std::nullopt);
  Write("jobs/cpu.max", "250000 100000\n");
  Write("jobs/ours/cpu.max", "800000 100000\n");
  EXPECT_EQ(CoresInQuota(root / "", "/jobs/ours"), 3);
}

TEST_F(Quota, IsReadFromTheFirstVersionOfControlGroupsToo) {
  Write("cpu/cpu.cfs_period_us", "100000\n");
  Write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CoresInQuota(root / "", "/docker/abc"), std::nullopt);
  Write("cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CoresInQuota(root / "", "/docker/abc"), 1);
}

}  // namespace
}  // namespace oarlock
