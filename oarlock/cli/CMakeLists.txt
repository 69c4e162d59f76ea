file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(oarlock_cli ${sources})
set_target_properties(oarlock_cli PROPERTIES OUTPUT_NAME oarlock)
target_link_libraries(oarlock_cli PRIVATE
  oarlock absl::strings absl::str_format CLI11::CLI11 glog::glog
  nlohmann_json::nlohmann_json)
# CLI11 and the JSON library are slow to optimise, and quick enough without.
set_source_files_properties(main.cc ops_command.cc PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cc PROPERTIES
  COMPILE_DEFINITIONS OARLOCK_VERSION="${PROJECT_VERSION}")
