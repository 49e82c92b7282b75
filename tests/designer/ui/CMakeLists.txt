bennu_tests(designer_ui bennu_designer_rig bennu_local)
add_dependencies(test_designer_ui bennu bennu-designer)
target_include_directories(test_designer_ui PRIVATE ${PROJECT_SOURCE_DIR})
