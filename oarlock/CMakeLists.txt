# Every source file in these folders is built: adding one needs no edit here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     platform/*.cc kernels/*.cc framework/*.cc operators/*.cc formats/*.cc)
add_library(oarlock SHARED ${sources} testing/checked_run.cc testing/single_op.cc)
add_library(Oarlock::oarlock ALIAS oarlock)
target_compile_features(oarlock PUBLIC cxx_std_20)
target_include_directories(oarlock PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
# Our kernels keep vectors in arrays, which SVE and RVV forbid; the other
# targets left out would add build time and little speed.
target_compile_definitions(oarlock PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_link_libraries(oarlock PRIVATE
  absl::flat_hash_map absl::flat_hash_set absl::strings absl::synchronization
  Eigen3::Eigen glog::glog hwy::hwy nlohmann_json::nlohmann_json
  protobuf::libprotobuf-lite Threads::Threads)
target_link_options(oarlock PRIVATE LINKER:-Bsymbolic-functions LINKER:--exclude-libs,ALL)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(paddle_messages ${generated}/oarlock/formats/paddle.pb)
add_custom_command(OUTPUT ${paddle_messages}.cc ${paddle_messages}.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/formats/paddle.proto
  DEPENDS formats/paddle.proto VERBATIM)
add_custom_target(oarlock_generated DEPENDS ${paddle_messages}.h)
add_dependencies(oarlock oarlock_generated)
target_sources(oarlock PRIVATE ${paddle_messages}.cc)
target_include_directories(oarlock SYSTEM PRIVATE ${generated})

if(OARLOCK_CUDA)
  file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu)
  target_sources(oarlock PRIVATE ${cuda_sources})
  # These families are written once, for the CPU and CUDA both.
  file(GLOB portable_sources CONFIGURE_DEPENDS
       operators/creation/*.cc operators/elementwise/*.cc)
  set_source_files_properties(${portable_sources} PROPERTIES LANGUAGE CUDA)
  # Warning 445 is a false alarm about lambdas such as []<typename T>() {...}.
  target_compile_options(oarlock PUBLIC
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--diag-suppress=445>")
endif()

add_library(oarlock_op_test STATIC
  testing/op_case.cc testing/op_test.cc testing/op_test_main.cc
  testing/op_test_registry.cc)
add_library(Oarlock::op_test ALIAS oarlock_op_test)
target_link_libraries(oarlock_op_test PUBLIC oarlock GTest::gtest)

add_subdirectory(cli)
