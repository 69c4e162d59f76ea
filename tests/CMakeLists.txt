# One program per folder, of every source file in it.
function(add_test_program name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  if(NOT sources)
    return()
  endif()
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE
    Oarlock::op_test GTest::gmock absl::flat_hash_map absl::strings)
  # Tests are slow to compile and quick to run.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

add_test_program(operator_tests operators)
add_test_program(framework_tests framework platform kernels)
add_test_program(threading_tests threading)
