#ifndef OARLOCK_PLATFORM_SYSTEM_ALIGNED_VECTOR_H_
#define OARLOCK_PLATFORM_SYSTEM_ALIGNED_VECTOR_H_

#include <cstddef>
#include <new>
#include <vector>

namespace oarlock {

template <typename T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kCacheLine{64};

  T* allocate(size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kCacheLine));
  }
  void deallocate(T* data, size_t /*count*/) {
    ::operator delete(data, kCacheLine);
  }
  bool operator==(const CacheLineAllocator&) const = default;
};

// For packed weights: a load that crosses two cache lines takes twice as long.
template <typename T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_ALIGNED_VECTOR_H_
