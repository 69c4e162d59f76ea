# Every installed path is relative, so the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(oarlock_cli PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})

install(TARGETS oarlock oarlock_cli EXPORT OarlockTargets FILE_SET HEADERS)
if(TARGET oarlock_cuda)
  install(TARGETS oarlock_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
if(TARGET oarlock_op_test)
  install(TARGETS oarlock_op_test EXPORT OarlockTargets)
endif()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Oarlock)
install(EXPORT OarlockTargets NAMESPACE Oarlock:: DESTINATION ${config_dir})
write_basic_package_version_file(OarlockConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/OarlockConfig.cmake cmake/OarlockOperators.cmake
              ${PROJECT_BINARY_DIR}/OarlockConfigVersion.cmake
        DESTINATION ${config_dir})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/oarlock)
