# Sets has_cuda if this machine has all that the CUDA back end is built from.

set(has_cuda OFF)
if(DEFINED OARLOCK_CUDA AND NOT OARLOCK_CUDA)
  return()
endif()

include(CheckLanguage)
check_language(CUDA)
find_package(CUDAToolkit 12.8 QUIET)
find_path(OARLOCK_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(OARLOCK_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CMAKE_CUDA_COMPILER AND CUDAToolkit_FOUND AND OARLOCK_CUDNN_INCLUDE_DIR
   AND OARLOCK_CUDNN_LIBRARY)
  set(has_cuda ON)
elseif(OARLOCK_CUDA)
  message(FATAL_ERROR "OARLOCK_CUDA needs the CUDA Toolkit 12.8 or later, and cuDNN 9")
elseif(CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA back end: it needs the CUDA Toolkit 12.8 or later, and cuDNN 9")
endif()
