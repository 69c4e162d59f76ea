#ifndef OARLOCK_CUDA_COMPILER_H_
#define OARLOCK_CUDA_COMPILER_H_

#include <span>
#include <string>

namespace oarlock::cuda {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};

// What generated kernels may include. The build writes the definition.
std::span<const EmbeddedHeader> EmbeddedHeaders();

// The machine code or PTX of `source` for a compute capability such as 90. It
// comes from the user's cache folder if it is there, and else goes there.
std::string CompileForGpu(const std::string& source, int capability);

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_COMPILER_H_
