# Under nvcc, the short form gives an operator a CUDA kernel too.
cmake_minimum_required(VERSION 3.25)
project(cuda LANGUAGES CXX CUDA)

find_package(Oarlock REQUIRED)

set(source ../../../examples/embedding/squared_difference_op.cc)
set_source_files_properties(${source} PROPERTIES LANGUAGE CUDA)
oarlock_add_plugin(plugin ${source})

enable_testing()
set(arguments squared_difference --plugin $<TARGET_FILE:plugin>)
add_test(NAME has_cuda_kernels COMMAND Oarlock::cli ops ${arguments})
set_tests_properties(has_cuda_kernels PROPERTIES PASS_REGULAR_EXPRESSION "cuda +float16")
add_test(NAME check_op COMMAND Oarlock::cli check-op ${arguments})

oarlock_add_plugin(math_plugin math_op.cu)
add_test(NAME math_on_a_gpu
  COMMAND Oarlock::cli check-op all_of_math --plugin $<TARGET_FILE:math_plugin>)
