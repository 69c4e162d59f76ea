cmake_minimum_required(VERSION 3.25)

file(STRINGS oarlock/platform/version.h version REGEX "define OARLOCK_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(Oarlock VERSION ${version} LANGUAGES CXX)

include(cmake/cuda.cmake)

option(OARLOCK_CUDA "Build the CUDA back end" ${has_cuda})
option(OARLOCK_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(OARLOCK_WERROR "Treat warnings as errors" OFF)
set(OARLOCK_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/OarlockOperators.cmake)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(oarlock)
# So that the build tree compiles a plugin's source as an installation does.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
foreach(folder oarlock paddle)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/include/${folder} SYMBOLIC)
endforeach()
include(cmake/install.cmake)
# Set when pip builds the wheel.
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(python)
endif()
if(OARLOCK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
