# Copies beside the installed library those that it loads, with their licences.

set(lib "${CMAKE_INSTALL_PREFIX}/lib")
file(GLOB ours "${lib}/liboarlock.so.*")
file(GET_RUNTIME_DEPENDENCIES
  LIBRARIES ${ours} EXECUTABLES "${CMAKE_INSTALL_PREFIX}/bin/oarlock"
  PRE_INCLUDE_REGEXES "^lib(absl_|hwy|unwind)"
  PRE_EXCLUDE_REGEXES "."
  RESOLVED_DEPENDENCIES_VAR needed)
foreach(library IN LISTS needed)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${lib}/${name}")
endforeach()

foreach(package libabsl libcli11 libeigen3 libgoogle-glog libhwy libminizip libprotozero
                libunwind libxxhash nlohmann-json3 zlib1g)
  set(licence /usr/share/doc/${package}-dev/copyright)
  if(EXISTS ${licence})
    file(COPY_FILE ${licence} "${CMAKE_INSTALL_PREFIX}/share/doc/oarlock/LICENSE.${package}")
  endif()
endforeach()
