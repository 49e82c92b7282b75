add_subdirectory(model)
add_subdirectory(ui)
add_subdirectory(live)
add_subdirectory(query)

add_executable(bennu-designer main.cpp)
target_link_libraries(bennu-designer PRIVATE bennu_builtin bennu_designer_live bennu_designer_query)
add_dependencies(bennu-designer bennu)  # For its local runs.
# As in `bennu`, plug-ins call the SDK's code in the program.
target_link_libraries(bennu-designer PRIVATE bennu_plugins $<TARGET_OBJECTS:bennu_base> $<TARGET_OBJECTS:bennu_api>)
target_link_options(bennu-designer PRIVATE -rdynamic)
target_compile_definitions(bennu-designer PRIVATE BENNU_PLUGIN_DIR="${BENNU_PLUGIN_DIR}"
                                                  BENNU_VERSION="${PROJECT_VERSION}")
install(TARGETS bennu-designer OPTIONAL COMPONENT designer)
install(FILES bennu-designer.desktop DESTINATION share/applications COMPONENT designer)
