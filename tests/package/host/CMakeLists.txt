# A program with its own glog and protobuf, whose operators come through a
# library in between.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)

find_package(Oarlock REQUIRED)
find_package(glog REQUIRED)
find_package(Protobuf REQUIRED)
find_library(static_glog libglog.a REQUIRED)
find_library(static_protobuf libprotobuf.a REQUIRED)

add_library(operators STATIC ../../../examples/embedding/squared_difference_op.cc)
target_link_libraries(operators PRIVATE Oarlock::oarlock)
oarlock_keep_operators(operators)
add_library(host_code STATIC host.cc)
target_link_libraries(host_code PRIVATE operators Oarlock::oarlock)

# Each installed header must do without those that are not installed.
get_target_property(headers Oarlock::oarlock HEADER_SET)
list(TRANSFORM headers REPLACE ".*/include/(.*)" "#include <\\1>\n")
file(WRITE ${PROJECT_BINARY_DIR}/headers.cc ${headers})
target_sources(host_code PRIVATE ${PROJECT_BINARY_DIR}/headers.cc)

enable_testing()
function(add_host name)
  add_executable(${name})
  file(TOUCH ${PROJECT_BINARY_DIR}/empty.cc)
  target_sources(${name} PRIVATE ${PROJECT_BINARY_DIR}/empty.cc)
  target_link_libraries(${name} PRIVATE host_code ${ARGN})
  # So that its symbols could take the place of the library's.
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
  add_test(NAME ${name} COMMAND ${name} ${PROJECT_BINARY_DIR}/${name}.pdmodel)
endfunction()
add_host(with_shared_copies glog::glog protobuf::libprotobuf)
add_host(with_static_copies ${static_glog} gflags unwind ${static_protobuf})
