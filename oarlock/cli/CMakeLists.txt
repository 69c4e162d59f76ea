file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(oarlock_cli ${sources})
add_executable(Oarlock::cli ALIAS oarlock_cli)
compile_by_folder(oarlock_cli)
set_target_properties(oarlock_cli PROPERTIES OUTPUT_NAME oarlock EXPORT_NAME cli)
target_link_libraries(oarlock_cli PRIVATE
  oarlock absl::cleanup absl::strings absl::str_format CLI11::CLI11 nlohmann_json::nlohmann_json
  ${OARLOCK_MINIZIP_ARCHIVE} ${OARLOCK_ZLIB_ARCHIVE})
# CLI11 and the JSON library are slow to optimise, and quick enough without.
set_source_files_properties(main.cc ops_command.cc profile.cc PROPERTIES COMPILE_OPTIONS -O0)
if(TARGET oarlock_cuda)
  add_dependencies(oarlock_cli oarlock_cuda)
endif()
