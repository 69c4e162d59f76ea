// Access to a tensor's elements that is compiled once for all dtypes.

#ifndef OARLOCK_OPERATORS_COMMON_ELEMENTS_H_
#define OARLOCK_OPERATORS_COMMON_ELEMENTS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "oarlock/framework/tensor.h"

namespace oarlock {

inline Error OffTheAxis(int64_t index, int64_t size) {
  return errors::OutOfRange("index %d is out of range for an axis of size %d",
                            index, size);
}

// Reads an int32 or int64 tensor.
class IndexReader {
 public:
  explicit IndexReader(const Tensor& tensor)
      : data_(tensor.raw_data()),
        is_wide_(tensor.dtype() == DataType::kInt64) {}

  int64_t operator[](int64_t i) const {
    return is_wide_ ? static_cast<const int64_t*>(data_)[i]
                    : static_cast<const int32_t*>(data_)[i];
  }
  // Element `i` as a position on an axis of `size`. A negative one counts from
  // the end; one that is not on the axis throws.
  int64_t Position(int64_t i, int64_t size) const {
    const int64_t index = (*this)[i];
    OARLOCK_ENFORCE(index >= -size && index < size, OffTheAxis(index, size));
    return index < 0 ? index + size : index;
  }

 private:
  const void* data_;
  bool is_wide_;
};

// Writes an int32 or int64 tensor.
class IndexWriter {
 public:
  explicit IndexWriter(Tensor* tensor)
      : data_(tensor->raw_data()),
        is_wide_(tensor->dtype() == DataType::kInt64) {}

  void Set(int64_t i, int64_t value) const {
    if (is_wide_) {
      static_cast<int64_t*>(data_)[i] = value;
    } else {
      static_cast<int32_t*>(data_)[i] = static_cast<int32_t>(value);
    }
  }

 private:
  void* data_;
  bool is_wide_;
};

// Copies between two tensors of one dtype. Offsets are in elements.
class ElementCopier {
 public:
  ElementCopier(const Tensor& from, Tensor* to)
      : from_(static_cast<const std::byte*>(from.raw_data())),
        to_(static_cast<std::byte*>(to->raw_data())),
        size_(static_cast<int64_t>(SizeOf(from.dtype()))) {}

  void Copy(int64_t from, int64_t to, int64_t count = 1) const {
    const int64_t bytes = count * size_;
    // A copy of a fixed size is one instruction, not a call.
    if (bytes == 4) {
      std::memcpy(to_ + (to * size_), from_ + (from * size_), 4);
    } else {
      std::memcpy(to_ + (to * size_), from_ + (from * size_), bytes);
    }
  }

 private:
  const std::byte* from_;
  std::byte* to_;
  int64_t size_;
};

// Gives memory to an output whose size only the kernel knows.
inline void AllocateLate(Tensor* out, const DDim& dims) {
  out->Resize(dims).mutable_data(CPUPlace(), out->dtype());
}

// The axes of `dims`, with those from `begin` up to `end` replaced.
inline DDim Spliced(const DDim& dims, int begin, int end, const DDim& middle) {
  DDim spliced = dims.Slice(0, begin);
  for (const Dim dim : middle) spliced.push_back(dim);
  for (const Dim dim : dims.Slice(end, dims.size())) spliced.push_back(dim);
  return spliced;
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_ELEMENTS_H_
