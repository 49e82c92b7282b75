find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_LIST_FILE})
if(NOT BENNU_DESIGNER)
  list(FILTER suites EXCLUDE REGEX "/tests/designer/([a-z_]+/)?CMakeLists.txt$")
endif()
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# A test's ENVIRONMENT does not hold while the tests are listed, and some are named after files of the checkout.
set(source_dir ${CMAKE_CURRENT_BINARY_DIR}/source_dir.cmake)
file(WRITE ${source_dir} "set(ENV{BENNU_SOURCE_DIR} [[${PROJECT_SOURCE_DIR}]])\n")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${source_dir})
