find_package(Threads REQUIRED)
# A parent project may have brought its own.
foreach(pair absl:absl::strings CLI11:CLI11::CLI11 Eigen3:Eigen3::Eigen hwy:hwy::hwy
             nlohmann_json:nlohmann_json::nlohmann_json)
  string(REGEX MATCH "^([^:]+):(.+)" pair ${pair})
  if(NOT TARGET ${CMAKE_MATCH_2})
    find_package(${CMAKE_MATCH_1} CONFIG REQUIRED)
  endif()
endforeach()
find_path(OARLOCK_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(OARLOCK_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Without GoogleTest there is no Oarlock::op_test.
if(OARLOCK_TESTS)
  find_package(GTest REQUIRED)
elseif(NOT TARGET GTest::gtest)
  find_package(GTest QUIET)
endif()

# The static glog, which oarlock/platform/system/logging.cc keeps to itself.
find_library(OARLOCK_GLOG_ARCHIVE libglog.a REQUIRED)
find_path(OARLOCK_GLOG_INCLUDE_DIR glog/logging.h REQUIRED)
find_library(OARLOCK_UNWIND_LIBRARY unwind REQUIRED)
add_library(oarlock_glog INTERFACE IMPORTED)
target_include_directories(oarlock_glog INTERFACE ${OARLOCK_GLOG_INCLUDE_DIR})
# libunwind has a C++ unwinder too, which must not come before the compiler's.
target_link_libraries(oarlock_glog INTERFACE
  ${OARLOCK_GLOG_ARCHIVE} gcc_s ${OARLOCK_UNWIND_LIBRARY})
