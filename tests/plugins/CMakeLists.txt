bennu_plugin(smooth ${PROJECT_SOURCE_DIR}/operators/example/smooth.cpp)
bennu_plugin(flawed flawed/flawed.cpp)

bennu_tests(plugins bennu_test_site)
add_dependencies(test_plugins bennu smooth flawed vision kafka)
target_compile_definitions(test_plugins PRIVATE SMOOTH_PLUGIN="$<TARGET_FILE:smooth>"
                           FLAWED_PLUGIN="$<TARGET_FILE:flawed>" BUILD_DIR="${PROJECT_BINARY_DIR}"
                           CMAKE_PROGRAM="${CMAKE_COMMAND}" CXX_COMPILER="${CMAKE_CXX_COMPILER}")
