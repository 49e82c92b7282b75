add_executable(designer-bench frames.cpp)
target_link_libraries(designer-bench PRIVATE bennu_designer_rig GTest::gtest_main)
