cmake_minimum_required(VERSION 3.25)
project(fit_length_op LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Oarlock REQUIRED)

oarlock_add_plugin(fit_length_op fit_length_op.cc)

add_executable(fit_length_op_test fit_length_op_test.cc)
target_link_libraries(fit_length_op_test PRIVATE fit_length_op Oarlock::op_test)

enable_testing()
add_test(NAME cases COMMAND fit_length_op_test)
add_test(NAME check_op
  COMMAND Oarlock::cli check-op fit_length --plugin $<TARGET_FILE:fit_length_op>)
