# Compiler settings for Oarlock's own targets.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(OARLOCK_CUDA)
  # For this machine's cards. Without one, machine code for Hopper, and PTX that
  # the driver compiles for any other.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    execute_process(COMMAND ${CUDAToolkit_BIN_DIR}/__nvcc_device_query
                    OUTPUT_VARIABLE cards ERROR_QUIET)
    if(cards MATCHES "^[0-9]")
      set(CMAKE_CUDA_ARCHITECTURES native)
    else()
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  enable_language(CUDA)
endif()

find_program(CCACHE ccache)
if(CCACHE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

# Without contraction, what a loop gives does not depend on whether there is FMA.
set(host_options -Wall -Wextra -fno-semantic-interposition -fno-math-errno
    -fno-trapping-math -ffp-contract=off -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# A parent project that names no build type should still get fast kernels.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  list(APPEND host_options -O2)
endif()
# Clang blames us for what libstdc++ 12 calls inside std::stable_sort.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
if(OARLOCK_WERROR)
  list(APPEND host_options -Werror)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
endif()
if(OARLOCK_SANITIZE)
  list(APPEND host_options -fsanitize=${OARLOCK_SANITIZE}
       -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OARLOCK_SANITIZE})
endif()
foreach(option IN LISTS host_options)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:${option}>
                      $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${option}>)
endforeach()

# Compiles the files of each folder as one, in a third of the time. A folder
# too small to repay parsing the headers again joins the one above it. So even
# private names must differ between neighbours.
function(compile_by_folder target)
  # GCC takes the included files for headers, where private types are a risk.
  target_compile_options(${target} PRIVATE
                         $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  set(least_bytes 16000)
  foreach(source IN LISTS sources)
    # Highway has such a file include itself for each instruction set.
    file(STRINGS ${source} is_repeated REGEX "define HWY_TARGET_INCLUDE")
    if(is_repeated)
      list(REMOVE_ITEM sources ${source})
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
    else()
      cmake_path(GET source PARENT_PATH folder)
      file(SIZE ${source} bytes)
      string(MAKE_C_IDENTIFIER "bytes_in_${folder}" total)
      math(EXPR ${total} "${${total}} + ${bytes}")
    endif()
  endforeach()
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "bytes_in_${folder}" total)
    cmake_path(GET folder PARENT_PATH parent)
    if(${total} LESS least_bytes AND NOT parent STREQUAL CMAKE_CURRENT_SOURCE_DIR)
      set(folder ${parent})
    endif()
    string(REPLACE ${PROJECT_SOURCE_DIR} "" folder "${folder}")
    string(MAKE_C_IDENTIFIER "in${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
