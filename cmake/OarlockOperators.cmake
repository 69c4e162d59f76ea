# For projects that define operators. It comes with find_package(Oarlock), and
# with add_subdirectory() too.

# CMake 3.25.1, Debian 12's, does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")

# oarlock_keep_operators(LIBRARY)
#
# Whatever links LIBRARY gets its operators. No code refers to them, so the
# linker would otherwise leave them out.
function(oarlock_keep_operators library)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    set(keep --whole-archive)
  elseif(type STREQUAL SHARED_LIBRARY)
    set(keep --no-as-needed)
  else()
    message(FATAL_ERROR
      "oarlock_keep_operators: ${library} must be a static or a shared library")
  endif()
  get_target_property(aliased ${library} ALIASED_TARGET)
  if(aliased)
    set(library ${aliased})
  endif()
  get_target_property(is_imported ${library} IMPORTED)
  if(NOT is_imported)
    # Without these, a loop with a square root or a condition is not vectorised.
    target_compile_options(${library} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
  endif()
  target_link_options(${library} INTERFACE
    "$<HOST_LINK:SHELL:-Xlinker --push-state -Xlinker ${keep} \"$<TARGET_FILE:${library}>\" -Xlinker --pop-state>")
endfunction()

# oarlock_add_plugin(NAME SOURCE...)
#
# Builds libNAME.so, for LoadOpLibrary() and --plugin, or to link with.
function(oarlock_add_plugin name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PUBLIC Oarlock::oarlock)
  # Hidden, its classes cannot be mixed up with namesakes in other plugins.
  set_target_properties(${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  # A missing definition is an error now, not when somebody loads it.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  oarlock_keep_operators(${name})
endfunction()
