# liboarlock_cuda.so, which the library loads when a GPU is first asked for.

# The headers of generated kernels, as text for NVRTC.
set(headers kernels/activation.h kernels/arithmetic.h kernels/cuda/fault_reporter.h
            kernels/cuda/map_prelude.h kernels/cuda/pack.h platform/cast.h
            platform/host_device.h platform/small_float.h platform/small_int.h)
list(TRANSFORM headers PREPEND oarlock/)
foreach(name IN LISTS headers ITEMS bit cmath cstdint limits type_traits)
  set(path ${PROJECT_SOURCE_DIR}/${name})
  if(NOT name IN_LIST headers)
    set(path ${CMAKE_CURRENT_SOURCE_DIR}/freestanding.h)
  endif()
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
file(CONFIGURE OUTPUT embedded_headers.cc @ONLY CONTENT [[
#include "oarlock/cuda/compiler.h"
std::span<const oarlock::cuda::EmbeddedHeader> oarlock::cuda::EmbeddedHeaders() {
  static constexpr EmbeddedHeader kHeaders[] = {@entries@};
  return kHeaders;
}
]])

# The tests link these with a simulated GPU too.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(oarlock_cuda_host OBJECT ${sources})
compile_by_folder(oarlock_cuda_host)
target_sources(oarlock_cuda_host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cc)
target_link_libraries(oarlock_cuda_host PUBLIC oarlock ${CMAKE_DL_LIBS} PRIVATE absl::cleanup)
target_include_directories(oarlock_cuda_host SYSTEM PUBLIC
  ${CUDAToolkit_INCLUDE_DIRS} ${OARLOCK_CUDNN_INCLUDE_DIR})
target_link_options(oarlock_cuda_host INTERFACE LINKER:--no-undefined)

# NVIDIA's driver does not get on with sanitizers.
if(OARLOCK_SANITIZE)
  return()
endif()

add_library(oarlock_cuda MODULE precompiled.cu)
# So that arithmetic rounds as the CPU's does.
target_compile_options(oarlock_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
target_link_libraries(oarlock_cuda PRIVATE
  oarlock_cuda_host CUDA::cublasLt CUDA::nvrtc ${OARLOCK_CUDNN_LIBRARY})
target_link_options(oarlock_cuda PRIVATE
  -Xlinker --version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(oarlock_cuda PROPERTIES
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
