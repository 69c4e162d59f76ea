# Another liboarlock_cuda.so, which LD_LIBRARY_PATH puts in the real one's place.

# Generated kernels are compiled in their hundreds, so their header only once.
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/host_prelude.h)
configure_file(host_prelude.h ${prelude} COPYONLY)
set(compiler ${CMAKE_CXX_COMPILER} -std=c++20 -O1 -w -fPIC -ffp-contract=off
             -I${PROJECT_SOURCE_DIR})
add_custom_command(OUTPUT ${prelude}.gch DEPFILE ${prelude}.d
  COMMAND ${compiler} -x c++-header ${prelude} -MD -MF ${prelude}.d -o ${prelude}.gch)
list(JOIN compiler "' '" command)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(simulated_gpu MODULE ${sources} ${prelude}.gch)
set_target_properties(simulated_gpu PROPERTIES
  OUTPUT_NAME oarlock_cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated-gpu)
set_source_files_properties(nvrtc.cc PROPERTIES
  COMPILE_DEFINITIONS "OARLOCK_HOST_COMPILER=\"'${command}' -include '${prelude}'\"")
target_link_libraries(simulated_gpu PRIVATE oarlock_cuda_host CUDA::nvrtc ${CMAKE_DL_LIBS})
target_link_options(simulated_gpu PRIVATE LINKER:-Bsymbolic-functions
  LINKER:--wrap=nvrtcCreateProgram,--wrap=nvrtcGetCUBINSize,--wrap=nvrtcGetCUBIN,--wrap=nvrtcVersion
  LINKER:--wrap=nvrtcGetPTXSize,--wrap=nvrtcGetPTX)
