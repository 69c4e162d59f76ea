add_custom_target(test_plugins)
add_compile_options(-O0)

foreach(name clashing faulty future older sound)
  oarlock_add_plugin(${name}_plugin ${name}_plugin.cc)
  add_dependencies(test_plugins ${name}_plugin)
endforeach()

oarlock_add_plugin(linked_plugin namesake_plugin.cc)
target_link_libraries(clashing_plugin PRIVATE linked_plugin)

# These are built without the helper, whose care would hide what they test.
function(add_bare_plugin name source)
  add_library(${name}_plugin MODULE ${source})
  target_link_libraries(${name}_plugin PRIVATE Oarlock::oarlock)
  target_compile_definitions(${name}_plugin PRIVATE ${ARGN})
  add_dependencies(test_plugins ${name}_plugin)
endfunction()
add_bare_plugin(incomplete incomplete_plugin.cc)
add_bare_plugin(idle idle_plugin.cc)
add_bare_plugin(old_abi namesake_plugin.cc _GLIBCXX_USE_CXX11_ABI=0)
add_bare_plugin(namesake namesake_plugin.cc)
add_bare_plugin(other_namesake namesake_plugin.cc OTHER)
