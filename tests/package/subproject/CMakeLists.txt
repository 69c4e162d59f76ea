cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

# It fetches the source, and then calls add_subdirectory() on it.
include(FetchContent)
FetchContent_Declare(Oarlock GIT_REPOSITORY ${url} GIT_TAG main OVERRIDE_FIND_PACKAGE)
FetchContent_MakeAvailable(Oarlock)

enable_testing()
add_subdirectory(../../../examples/embedding embedding)
add_subdirectory(../../../examples/fit_length fit_length)
