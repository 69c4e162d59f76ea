// One program serves every reader: OARLOCK_FUZZ_READER names which.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const reader = std::getenv("OARLOCK_FUZZ_READER");
  oarlock::FeedToReader(reader == nullptr ? "text" : reader,
                        {reinterpret_cast<const char*>(data), size});
  return 0;
}
