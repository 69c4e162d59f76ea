cmake_minimum_required(VERSION 3.25)
project(Oarlock VERSION 0.1.0 LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(has_nvcc ON)
else()
  set(has_nvcc OFF)
endif()

option(OARLOCK_CUDA "Build the CUDA kernels" ${has_nvcc})
option(OARLOCK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(OARLOCK_WERROR "Treat warnings as errors" OFF)
set(OARLOCK_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(oarlock)
if(OARLOCK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
