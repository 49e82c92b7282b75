file(GLOB sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_executable(bennu ${sources})
add_executable(Bennu::bennu ALIAS bennu)
# As the last of the folders, it may include any other.
target_include_directories(bennu PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bennu PRIVATE bennu_builtin bennu_connect bennu_etcd bennu_fleet bennu_io bennu_layer bennu_local
                                    bennu_lift bennu_real bennu_sim bennu_workflows Boost::json CLI11::CLI11)
target_link_libraries(bennu PRIVATE bennu_patterns bennu_planner bennu_sweep PkgConfig::edit)
# Plug-ins call the SDK's code in the program, so it has all of that code, and exports it.
target_link_libraries(bennu PRIVATE bennu_plugins $<TARGET_OBJECTS:bennu_base> $<TARGET_OBJECTS:bennu_api>)
target_link_options(bennu PRIVATE -rdynamic)
set_source_files_properties(plugins.cpp PROPERTIES COMPILE_DEFINITIONS BENNU_PLUGIN_DIR="${BENNU_PLUGIN_DIR}")
install(TARGETS bennu EXPORT BennuTargets COMPONENT layer)
# CLI11 is slow to compile when optimised, and runs only once. But not -O0: the linker would take this file's slow copies
# of inline functions, such as std::string's, for the whole program.
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS BENNU_VERSION="${PROJECT_VERSION}"
                                                COMPILE_OPTIONS -O1)

# For `bennu demo`, which has the health scenario built in.
set(health ${PROJECT_SOURCE_DIR}/processes/examples/health)
file(READ ${health}.yaml health_process)
file(READ ${health}.scenario.yaml health_scenario)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${health}.yaml ${health}.scenario.yaml)
configure_file(demo_files.hpp.in ${PROJECT_BINARY_DIR}/include/cli/cli/demo_files.hpp @ONLY)
target_include_directories(bennu PRIVATE ${PROJECT_BINARY_DIR}/include/cli)
