#include "python/bindings/spill.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/platform/system/descriptor.h"

namespace oarlock::python {
namespace {

constexpr size_t kWorthSpilling = size_t{4} << 20;
constexpr size_t kSpillAlignment = 64;

// Gives `program` bodies of its own, so that the caller may change the tensors.
void CollectConstants(Program* program, std::vector<Tensor*>* constants) {
  for (VarDesc& var : program->main().vars) {
    if (var.value.IsInitialized() && var.value.place().is_cpu() &&
        var.value.layout() == DataLayout::kNCHW) {
      constants->push_back(&var.value);
    }
  }
  for (OpDesc& op : program->main().ops) {
    for (auto& [name, body] : op.bodies) {
      if (body == nullptr) continue;
      const auto own = std::make_shared<Program>(*body);
      CollectConstants(own.get(), constants);
      body = own;
    }
  }
}

size_t RoomFor(const Tensor& tensor) {
  return ((tensor.byte_size() / kSpillAlignment) + 1) * kSpillAlignment;
}

Descriptor OpenNamelessFile() {
  // /tmp comes last, since it is often in memory itself.
  const char* chosen = std::getenv("TMPDIR");
  for (const char* folder : {chosen, "/var/tmp", "/tmp"}) {
    if (folder == nullptr) continue;
    std::string name = std::string(folder) + "/oarlock-XXXXXX";
    Descriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (!file.is_open()) continue;
    unlink(name.c_str());
    return file;
  }
  return {};
}

// Returns where the file is mapped.
std::span<char> MoveToFile(const std::vector<Tensor*>& constants) {
  const Descriptor file = OpenNamelessFile();
  size_t size = 0;
  for (const Tensor* tensor : constants) {
    const std::string padding(RoomFor(*tensor) - tensor->byte_size(), '\0');
    if (!file.Write({static_cast<const char*>(tensor->raw_data()),
                     tensor->byte_size()}) ||
        !file.Write(padding)) {
      return {};
    }
    size += RoomFor(*tensor);
  }
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) return {};
  const std::shared_ptr<void> mapping(
      start, [size](void* mapped) { munmap(mapped, size); });
  auto* next = static_cast<char*>(start);
  for (Tensor* tensor : constants) {
    Tensor moved = Tensor::Wrap(tensor->dtype(), tensor->dims(), next, mapping);
    moved.set_lod(tensor->lod());
    next += RoomFor(*tensor);
    *tensor = std::move(moved);
  }
  return {static_cast<char*>(start), size};
}

}  // namespace

std::future<SpilledProgram> SpilledProgram::Of(const Program& original) {
  auto copy = std::make_unique<Program>(original);
  std::vector<Tensor*> constants;
  CollectConstants(copy.get(), &constants);
  size_t bytes = 0;
  for (const Tensor* tensor : constants) bytes += tensor->byte_size();
  const bool spills = bytes >= kWorthSpilling;
  return std::async(
      spills ? std::launch::async : std::launch::deferred,
      [spills, copy = std::move(copy), constants = std::move(constants)] {
        const auto mapped = spills ? MoveToFile(constants) : std::span<char>();
        return SpilledProgram{std::move(*copy), mapped};
      });
}

void SpilledProgram::Release() const {
  madvise(mapped.data(), mapped.size(), MADV_DONTNEED);
}

}  // namespace oarlock::python
