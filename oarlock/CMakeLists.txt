# Every source file in these folders is built: adding one needs no edit here.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     platform/*.cc kernels/*.cc framework/*.cc autodiff/*.cc operators/*.cc
     extension/*.cc passes/*.cc formats/*.cc testing/*.cc)
# These need GoogleTest.
set(kit_pattern "/testing/op_(case|test[a-z_]*)\\.cc$")
set(kit_sources ${sources})
list(FILTER kit_sources INCLUDE REGEX ${kit_pattern})
list(FILTER sources EXCLUDE REGEX ${kit_pattern})

add_library(oarlock SHARED ${sources})
add_library(Oarlock::oarlock ALIAS oarlock)
compile_by_folder(oarlock)
set_target_properties(oarlock PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(oarlock PUBLIC cxx_std_20)
# Warning 445 is a false alarm about lambdas such as []<typename T>() {...}.
target_compile_options(oarlock PUBLIC
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--diag-suppress=445>")

# Only these are installed, and each is a promise to keep.
target_sources(oarlock PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR} FILES
  ../paddle/extension.h
  autodiff/backward.h
  autodiff/eager.h
  autodiff/expr.h
  autodiff/gradient.h
  autodiff/trainer.h
  extension/call.h
  extension/checks.h
  extension/dispatch.h
  extension/functions.h
  extension/op_builder.h
  extension/tensor.h
  extension/types.h
  formats/io.h
  framework/attribute.h
  framework/executor.h
  framework/fluid.h
  framework/kernel_hints.h
  framework/op_context.h
  framework/op_proto_maker.h
  framework/op_registry.h
  framework/op_version.h
  framework/operator.h
  framework/pass.h
  framework/plugin.h
  framework/program.h
  framework/scope.h
  framework/tensor.h
  kernels/cpu/map.h
  kernels/cpu/packed_matrix.h
  kernels/cpu/rows.h
  kernels/cpu/vectorized.h
  kernels/erf.h
  kernels/for_each_index.h
  kernels/math.h
  kernels/strided_space.h
  operators/builder.h
  operators/composite.h
  operators/custom_op.h
  operators/elementwise.h
  operators/shape_rules.h
  platform/cancellation.h
  platform/cast.h
  platform/cuda_device_context.h
  platform/data_type.h
  platform/ddim.h
  platform/device_context.h
  platform/errors.h
  platform/host_device.h
  platform/place.h
  platform/scalar.h
  platform/small_float.h
  platform/small_int.h
  platform/version.h
  testing/op_test.h)

# Our kernels keep vectors in arrays, which SVE and RVV forbid; the other
# targets left out would add build time and little speed.
target_compile_definitions(oarlock PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_compile_definitions(oarlock PRIVATE OARLOCK_INTERNAL_IS_BUILT_IN=true)
target_include_directories(oarlock SYSTEM PRIVATE
  ${OARLOCK_PROTOZERO_INCLUDE_DIR} ${OARLOCK_XXHASH_INCLUDE_DIR})
target_link_libraries(oarlock PRIVATE
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::strings
  Eigen3::Eigen hwy::hwy nlohmann_json::nlohmann_json
  oarlock_glog Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(oarlock PRIVATE LINKER:-Bsymbolic-functions
  -Xlinker --version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET oarlock PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Where it finds the CUDA back end.
set_target_properties(oarlock PROPERTIES BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)
if(OARLOCK_CUDA)
  add_subdirectory(cuda)
endif()

if(TARGET GTest::gtest)
  add_library(oarlock_op_test STATIC ${kit_sources})
  add_library(Oarlock::op_test ALIAS oarlock_op_test)
  compile_by_folder(oarlock_op_test)
  set_target_properties(oarlock_op_test PROPERTIES EXPORT_NAME op_test)
  target_link_libraries(oarlock_op_test PUBLIC oarlock GTest::gtest)
endif()

add_subdirectory(cli)
