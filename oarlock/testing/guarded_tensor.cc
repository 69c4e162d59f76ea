#include "oarlock/testing/guarded_tensor.h"

#include <algorithm>
#include <utility>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/registry/devices.h"
#include "oarlock/testing/checked_run.h"

namespace oarlock {
namespace {

constexpr int64_t kBandBytes = 64 * DeviceContext::kAlignment;

}  // namespace

Bytes BytesOf(const Tensor& tensor) {
  Bytes bytes(tensor.byte_size());
  if (bytes.empty()) return bytes;
  GetDeviceContext(tensor.place())
      .CopyToHost(tensor.raw_data(), bytes.data(), bytes.size());
  return bytes;
}

void Overwrite(const Bytes& bytes, Tensor* tensor) {
  if (bytes.empty()) return;
  GetDeviceContext(tensor->place())
      .CopyFromHost(bytes.data(), tensor->raw_data(), bytes.size());
}

GuardedTensor::GuardedTensor(Tensor* tensor, std::string name)
    : tensor_(tensor), name_(std::move(name)) {}

void GuardedTensor::Arm(uint8_t poison, const Bytes& contents) {
  poison_ = poison;
  const size_t size = tensor_->byte_size();
  Bytes bytes(size + (2 * kBandBytes), poison);
  std::copy_n(contents.data(), contents.size(), &bytes[kBandBytes]);
  Tensor& block = blocks_.emplace_back(DataType::kUInt8, DDim{bytes.size()},
                                       tensor_->place());
  Overwrite(bytes, &block);
  internal::TensorAccess::BorrowMemory(block.data<uint8_t>() + kBandBytes, size,
                                       tensor_);
}

bool GuardedTensor::IsArmed() const {
  return tensor_->IsInitialized() &&
         tensor_->raw_data() == blocks_.back().data<uint8_t>() + kBandBytes;
}

Bytes GuardedTensor::Inspect() const {
  const Bytes bytes = BytesOf(blocks_.back());
  const Bytes band(kBandBytes, poison_);
  const auto check = [&](Bytes::const_iterator start, const char* where) {
    OARLOCK_ENFORCE(std::equal(band.begin(), band.end(), start),
                    KernelFault(KernelFault::Kind::kStrayWrite,
                                errors::OutOfRange("the kernel wrote %s %s",
                                                   where, name_)));
  };
  check(bytes.begin(), "before");
  check(bytes.end() - kBandBytes, "past the end of");
  // A kernel that sizes an output may have given it other memory.
  return BytesOf(*tensor_);
}

}  // namespace oarlock
