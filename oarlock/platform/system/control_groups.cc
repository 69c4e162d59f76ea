#include "oarlock/platform/system/control_groups.h"

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

struct GroupMount {
  bool is_unified;
  // A container sees only the groups from this one down.
  fs::path top_group;
  fs::path folder;
};

bool Lists(const std::string& list, const std::string& item) {
  return absl::StrContains("," + list + ",", "," + item + ",");
}

fs::path MountPath(const std::string& escaped) {
  std::string path;
  absl::CUnescape(escaped, &path);
  return path;
}

std::vector<GroupMount> MountsOf(const std::string& controller,
                                 const fs::path& root) {
  // A sandbox may have the usual ones without listing them.
  std::vector<GroupMount> mounts = {
      {true, "/", "/sys/fs/cgroup"},
      {false, "/", "/sys/fs/cgroup/" + controller}};
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    // The last three are the file system's type, source and options.
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type == "cgroup2" ||
        (type == "cgroup" && Lists(fields.back(), controller))) {
      mounts.push_back(
          {type == "cgroup2", MountPath(fields[3]), MountPath(fields[4])});
    }
  }
  return mounts;
}

fs::path OwnGroup(const std::string& controller, const fs::path& root) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], controller)) return fields[2];
  }
  return "/";
}

// Of what `read(folder)` gives for each group. It is not positive if there is
// no limit.
template <typename Read>
std::optional<int64_t> LeastLimit(const std::string& controller,
                                  const fs::path& root, const Read& read) {
  std::set<int64_t> limits;
  for (const GroupMount& mount : MountsOf(controller, root)) {
    // The unified hierarchy's line names no controller.
    const fs::path own = OwnGroup(mount.is_unified ? "" : controller, root);
    fs::path group = own.lexically_relative(mount.top_group);
    if (group.empty() || *group.begin() == "..") group.clear();
    for (;; group = group.parent_path()) {
      limits.insert(read(root / mount.folder.relative_path() / group));
      if (group.empty()) break;
    }
  }
  const auto least = limits.upper_bound(0);
  return least == limits.end() ? std::nullopt : std::optional(*least);
}

}  // namespace

std::optional<int64_t> CoresInQuota(const fs::path& root) {
  return LeastLimit("cpu", root, [](const fs::path& group) {
    // In microseconds. No limit is "max" in version 2, and -1 in version 1.
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? ((quota - 1) / period) + 1 : 0;
  });
}

std::optional<int64_t> BytesInQuota(const fs::path& root) {
  return LeastLimit("memory", root, [](const fs::path& group) {
    int64_t bytes = 0;
    if (std::ifstream(group / "memory.max") >> bytes) return bytes;
    // Version 1 also tells of the limits of groups that are out of sight.
    std::ifstream statistics(group / "memory.stat");
    for (std::string key; statistics >> key >> bytes;) {
      if (key == "hierarchical_memory_limit") return bytes;
    }
    return std::ifstream(group / "memory.limit_in_bytes") >> bytes ? bytes : 0;
  });
}

}  // namespace oarlock
