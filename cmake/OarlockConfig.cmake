if(CMAKE_VERSION VERSION_LESS 3.25)
  set(Oarlock_FOUND FALSE)
  set(Oarlock_NOT_FOUND_MESSAGE "Oarlock needs CMake 3.25 or later")
  return()
endif()

# Only Oarlock::op_test needs it.
if(NOT TARGET GTest::gtest)
  find_package(GTest QUIET)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/OarlockTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OarlockOperators.cmake)
