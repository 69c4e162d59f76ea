// What the process has of the machine: cores and memory.

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <vector>

#include "oarlock/platform/system/control_groups.h"
#include "oarlock/platform/system/file_reader.h"
#include "oarlock/platform/system/host_memory.h"
#include "oarlock/platform/system/processor.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace {
bool has_4096_cpus = false;
}  // namespace

// Takes the place of the C library's, for Oarlock too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sched_getaffinity(pid_t pid, size_t bytes,
                                 cpu_set_t* mask) noexcept {
  std::memset(mask, 0, bytes);
  if (!has_4096_cpus) {
    return syscall(SYS_sched_getaffinity, pid, bytes, mask) < 0 ? -1 : 0;
  }
  if (bytes < 4096 / 8) {
    errno = EINVAL;
    return -1;
  }
  for (const int cpu : {5, 1500, 4095}) CPU_SET_S(cpu, bytes, mask);
  return 0;
}

namespace oarlock {
namespace {

TEST(UsableCores, CountsInAMaskOfAnyLength) {
  has_4096_cpus = true;
  const int cores = UsableCores();
  has_4096_cpus = false;
  EXPECT_EQ(cores, std::min<int64_t>(3, CoresInQuota().value_or(3)));
}

class Quota : public testing::Test {
 protected:
  void Write(const std::string& path, const std::string& text) {
    root.Write("sys/fs/cgroup/" + path, text);
  }

  ScratchFolder root;
};

TEST_F(Quota, IsTheLeastOfTheEnclosingGroups) {
  root.Write("proc/self/cgroup", "0::/jobs/our:own\n");
  Write("cpu.max", "max 100000\n");
  Write("jobs/our:own/memory.max", "max\n");
  EXPECT_EQ(CoresInQuota(root.path()), std::nullopt);
  EXPECT_EQ(BytesInQuota(root.path()), std::nullopt);
  Write("jobs/cpu.max", "250000 100000\n");
  Write("jobs/our:own/cpu.max", "800000 100000\n");
  EXPECT_EQ(CoresInQuota(root.path()), 3);
  Write("jobs/memory.max", "9000000000\n");
  Write("jobs/theirs/memory.max", "1000\n");
  EXPECT_EQ(BytesInQuota(root.path()), 9'000'000'000);
  Write("jobs/our:own/memory.max", "5000\n");
  EXPECT_EQ(BytesInQuota(root.path()), 5000);
}

TEST_F(Quota, IsReadFromTheFirstVersionOfControlGroupsToo) {
  root.Write("proc/self/cgroup",
             "5:cpuset:/\n4:memory:/a/b\n3:cpuacct,cpu:/c\n0::/\n");
  Write("cpu/c/cpu.cfs_period_us", "100000\n");
  Write("cpu/c/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CoresInQuota(root.path()), std::nullopt);
  Write("cpu/c/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CoresInQuota(root.path()), 1);
  Write("memory/a/b/memory.limit_in_bytes", "9223372036854771712\n");
  Write("memory/a/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(BytesInQuota(root.path()), 7000);
  Write("memory/memory.stat", "cache 1\nhierarchical_memory_limit 6000\n");
  EXPECT_EQ(BytesInQuota(root.path()), 6000);
}

TEST_F(Quota, IsFoundWhereverAPartOfTheHierarchyIsMounted) {
  root.Write("proc/self/cgroup", "4:memory:/docker/abc/job\n");
  root.Write("proc/self/mountinfo",
             "40 36 0:36 /docker/abc /my\\040groups rw shared:5 - cgroup "
             "cgroup rw,memory\n");
  root.Write("my groups/job/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(BytesInQuota(root.path()), 4000);
}

TEST(HostMemory, SmallBlocksCountTowardTheLimit) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "ASan would touch all the memory";
#endif
  // Blocks that are never touched take the limit without taking any memory.
  std::vector<std::shared_ptr<void>> blocks;
  const auto count_fitting = [&](size_t bytes, size_t most) {
    size_t count = 0;
    ErrorOf([&] {
      for (; count < most; ++count) blocks.push_back(AllocateHostMemory(bytes));
    });
    return count;
  };
  count_fitting(size_t{1} << 30, SIZE_MAX);
  count_fitting(size_t{1} << 25, SIZE_MAX);
  count_fitting(size_t{1} << 20, SIZE_MAX);
  // At most 2 MiB are left, and a block takes no less than its alignment.
  blocks.pop_back();
  const size_t count = count_fitting(4, 1 << 20);
  blocks.clear();
  EXPECT_GT(count, 0);
  EXPECT_LT(count, (2 << 20) / 64);
}

TEST(FileReader, NoticesThatItsFileWasOverwritten) {
  const ScratchFolder folder;
  const auto path = folder.Write("file", "first");
  for (const char* contents : {"later", ""}) {
    std::filesystem::last_write_time(path, {});
    FileReader file(path);
    EXPECT_EQ(file.ReadBytes(2).size(), 2);
    folder.Write("file", contents);
    EXPECT_THAT([&] { file.ReadBytes(2); }, ThrowsError("changed while"));
  }
}

}  // namespace
}  // namespace oarlock
