find_package(Threads REQUIRED)

# Each of these notes Debian's name for what it does not find, so that one error lists all.
set(missing_packages)
macro(need_target package name target)
  # A parent project may have brought its own.
  if(NOT TARGET ${target})
    find_package(${name} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    list(APPEND missing_packages ${package})
  endif()
endmacro()
macro(need package find variable file)
  cmake_language(CALL ${find} ${variable} ${file})
  if(NOT ${variable})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

need_target(libabsl-dev absl absl::strings)
need_target(libcli11-dev CLI11 CLI11::CLI11)
need_target(libeigen3-dev Eigen3 Eigen3::Eigen)
need_target(libhwy-dev hwy hwy::hwy)
need_target(nlohmann-json3-dev nlohmann_json nlohmann_json::nlohmann_json)
need(libgoogle-glog-dev find_library OARLOCK_GLOG_ARCHIVE libglog.a)
need(libgoogle-glog-dev find_path OARLOCK_GLOG_INCLUDE_DIR glog/logging.h)
need(libminizip-dev find_library OARLOCK_MINIZIP_ARCHIVE libminizip.a)
need(libprotozero-dev find_path OARLOCK_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
need(libunwind-dev find_library OARLOCK_UNWIND_LIBRARY unwind)
need(libxxhash-dev find_path OARLOCK_XXHASH_INCLUDE_DIR xxhash.h)
need(zlib1g-dev find_library OARLOCK_ZLIB_ARCHIVE libz.a)
if(OARLOCK_TESTS)
  need_target(libgtest-dev GTest GTest::gtest)
  need_target(libgmock-dev GTest GTest::gmock)
elseif(NOT TARGET GTest::gtest)
  # Without it there is no Oarlock::op_test.
  find_package(GTest QUIET)
endif()
# Set when pip builds the wheel.
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  find_package(Python QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  if(NOT Python_FOUND)
    list(APPEND missing_packages python3-dev)
  endif()
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Oarlock needs more system packages. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${missing_packages}")
endif()

# The static glog, which oarlock/platform/system/logging.cc keeps to itself.
add_library(oarlock_glog INTERFACE IMPORTED)
target_include_directories(oarlock_glog INTERFACE ${OARLOCK_GLOG_INCLUDE_DIR})
# libunwind has a C++ unwinder too, which must not come before the compiler's.
target_link_libraries(oarlock_glog INTERFACE
  ${OARLOCK_GLOG_ARCHIVE} gcc_s ${OARLOCK_UNWIND_LIBRARY})
