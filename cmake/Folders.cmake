# bennu_library(NAME [USES target...] [PRIVATE target...])
#
# Makes the current folder the library bennu_NAME. Its headers are visible only through a link in the build tree, and
# only to targets that use it, so an include against the order of the folders fails to compile.
function(bennu_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS *.cpp *.hpp)
  add_library(bennu_${name} STATIC ${sources})
  set_target_properties(bennu_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(bennu_${name} PUBLIC ${root})
  target_link_libraries(bennu_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# bennu_tests(NAME target...): makes the current folder the GoogleTest program test_NAME.
function(bennu_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${ARGN} bennu_test_support GTest::gmock_main)
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name} TIMEOUT 300 ENVIRONMENT BENNU_SOURCE_DIR=${PROJECT_SOURCE_DIR})
endfunction()

# bennu_hot_loops(source...): for files whose loops run for every row. At -O2, g++ 12 vectorises hardly a loop. None of
# these options changes a result.
function(bennu_hot_loops)
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT BENNU_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS
                                "-O3;-funroll-loops;-fno-math-errno;-fno-trapping-math")
  endif()
endfunction()

# bennu_script_test(NAME SCRIPT argument...): a test in Python, which skips with the status 77.
function(bennu_script_test name script)
  add_test(NAME ${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS scripts TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()
