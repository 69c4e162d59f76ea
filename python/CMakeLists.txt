# The wheel's folder `oarlock` is an installation prefix with the package in it.

find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN oarlock NB_SUPPRESS_WARNINGS ${sources})
compile_by_folder(_core)
target_link_libraries(_core PRIVATE oarlock)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _core DESTINATION .)
install(DIRECTORY oarlock/ DESTINATION . PATTERN __pycache__ EXCLUDE)

# A wheel has no symbolic links, so each further name would be a copy.
get_target_property(soversion oarlock SOVERSION)
set_target_properties(oarlock PROPERTIES VERSION ${soversion})
# A linker script lets -loarlock find it all the same.
install(CODE "file(REMOVE \"\${CMAKE_INSTALL_PREFIX}/lib/liboarlock.so\")
  file(WRITE \"\${CMAKE_INSTALL_PREFIX}/lib/liboarlock.so\" \"INPUT(liboarlock.so.${soversion})\\n\")")

# The wheel carries what a plain system lacks. Our binaries name all of it, not
# only what they call, because only they have a search path that leads there.
foreach(target oarlock oarlock_cli)
  target_link_options(${target} PRIVATE LINKER:--no-as-needed)
endforeach()
install(SCRIPT bundle_libraries.cmake)

# A sanitized module cannot be imported without the sanitizer's library.
if(NOT OARLOCK_SANITIZE)
  install(CODE "execute_process(
    COMMAND \"${Python_EXECUTABLE}\" -B -m oarlock._write_stubs
    WORKING_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/..\"
    COMMAND_ERROR_IS_FATAL ANY)")
endif()
