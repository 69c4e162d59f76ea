# Two files whose classes have the same private names must keep their own
# kernels, however they are compiled and linked.
cmake_minimum_required(VERSION 3.25)
project(namesakes LANGUAGES CXX ${EXTRA_LANGUAGE})

find_package(Oarlock REQUIRED)
enable_testing()

foreach(FACTOR 2 3)
  configure_file(operators.cc.in times_${FACTOR}.cc @ONLY)
  list(APPEND sources ${PROJECT_BINARY_DIR}/times_${FACTOR}.cc)
endforeach()
if(EXTRA_LANGUAGE)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE ${EXTRA_LANGUAGE})
endif()

add_library(check OBJECT check.cc)
target_link_libraries(check PUBLIC Oarlock::oarlock)
add_executable(loader)
target_link_libraries(loader PRIVATE check)

foreach(level O0 O3)
  add_library(${level} OBJECT ${sources})
  set_target_properties(${level} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${level} PRIVATE -${level})
  target_link_libraries(${level} PRIVATE Oarlock::oarlock)
  set(objects $<TARGET_OBJECTS:${level}>)

  oarlock_add_plugin(plugin_${level} ${objects})
  add_test(NAME plugin_${level} COMMAND loader $<TARGET_FILE:plugin_${level}>)

  add_library(archive_${level} STATIC ${objects})
  oarlock_keep_operators(archive_${level})
  add_executable(static_${level})
  target_link_libraries(static_${level} PRIVATE check archive_${level})
  add_test(NAME static_${level} COMMAND static_${level})

  add_executable(executable_${level} ${objects})
  target_link_libraries(executable_${level} PRIVATE check)
  add_test(NAME executable_${level} COMMAND executable_${level})
endforeach()
