# One program per folder, of every source file in it.
function(add_test_program name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} ${sources})
  compile_by_folder(${name})
  target_link_libraries(${name} PRIVATE
    Oarlock::op_test GTest::gmock absl::flat_hash_map absl::strings)
  target_compile_definitions(${name} PRIVATE OARLOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests are slow to compile and quick to run.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# Sanitizers bring their own malloc.
if(NOT OARLOCK_SANITIZE)
  add_test_program(allocation_tests allocation)
endif()

add_test_program(operator_tests kernels operators passes)
target_link_libraries(operator_tests PRIVATE hwy::hwy)
set_source_files_properties(operators/instruction_set.cc PROPERTIES
  COMPILE_DEFINITIONS $<TARGET_PROPERTY:oarlock,COMPILE_DEFINITIONS>)
# Unoptimised, their loops would not be vectorised.
file(GLOB vectorized_tests kernels/*.cc)
set_source_files_properties(${vectorized_tests} PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=fast" SKIP_UNITY_BUILD_INCLUSION ON)
foreach(skipped 1 2 3)
  add_test(NAME operator_tests_narrower_${skipped} COMMAND operator_tests --gtest_brief=1)
  set_tests_properties(operator_tests_narrower_${skipped} PROPERTIES
    ENVIRONMENT OARLOCK_TEST_NARROWER=${skipped} SKIP_RETURN_CODE 77)
endforeach()

add_test_program(framework_tests docs framework layout platform)
target_link_libraries(framework_tests PRIVATE Eigen3::Eigen)

add_test_program(autodiff_tests autodiff)
add_test_program(threading_tests threading)
add_test_program(format_tests formats models)
add_test_program(kit_tests testing)
# Its composites are patterns, which would rewrite the other tests' programs.
add_test_program(composite_tests composites)
add_test_program(extension_tests extension ../examples/paddle_op)

if(OARLOCK_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzz/fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE oarlock GTest::gtest)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

add_subdirectory(plugins)
add_test_program(cli_tests cli)
add_dependencies(cli_tests oarlock_cli test_plugins)
target_compile_definitions(cli_tests PRIVATE
  OARLOCK_BIN="$<TARGET_FILE:oarlock_cli>"
  OARLOCK_PLUGIN_DIR="$<TARGET_FILE_DIR:sound_plugin>")
target_link_libraries(cli_tests PRIVATE nlohmann_json::nlohmann_json)

add_test(NAME built_in_operators_pass_check_op COMMAND oarlock_cli check-op)
set_tests_properties(built_in_operators_pass_check_op PROPERTIES
  COST 150 FAIL_REGULAR_EXPRESSION "finite differences: no use")

# The Python tests run it. Here it is held to our warnings and linters.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_subdirectory(../plugins/mpi mpi)
endif()

# Where there is a GPU, the tests above use it, and these do too.
add_test_program(cuda_tests cuda/runs)
add_executable(gpu_benchmark ../benchmarks/gpu/gpu_benchmark.cc)
target_link_libraries(gpu_benchmark PRIVATE oarlock)
if(OARLOCK_CUDA)
  add_subdirectory(cuda/simulator)
  function(add_simulated_test name)
    add_test(NAME ${name}_on_a_simulated_gpu COMMAND ${ARGN})
    set_tests_properties(${name}_on_a_simulated_gpu PROPERTIES COST 200 ENVIRONMENT
      "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simulated_gpu>;XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/../cache")
  endfunction()
  # The first run compiles hundreds of generated kernels, which stay in the cache.
  foreach(shard 0 1 2 3)
    add_simulated_test(operators_${shard} operator_tests --gtest_brief=1 --gtest_filter=*/cuda_*)
    set_property(TEST operators_${shard}_on_a_simulated_gpu APPEND PROPERTY
      ENVIRONMENT GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard})
  endforeach()
  add_simulated_test(models format_tests --gtest_brief=1 --gtest_filter=*Cuda*)
  add_simulated_test(runs cuda_tests --gtest_brief=1)
  # As where the toolkit is not in the loader's cache.
  find_program(OARLOCK_LOADER ld.so)
  if(OARLOCK_LOADER)
    add_simulated_test(compiler ${OARLOCK_LOADER} --inhibit-cache $<TARGET_FILE:cuda_tests>
                       --gtest_filter=*ShowsWhyASourceDoesNotCompile)
  endif()
endif()

# These build as users do, so without the sanitizers' libraries.
if(NOT OARLOCK_SANITIZE)
  add_test(NAME installed_package
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/installed_test.sh
            ${PROJECT_BINARY_DIR} $<$<BOOL:${OARLOCK_CUDA}>:--cuda>)
  set_tests_properties(installed_package PROPERTIES COST 100)
  add_test(NAME compiler_errors_for_mistakes
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/mistakes_test.sh ${CMAKE_CXX_COMPILER})
endif()
