cmake_minimum_required(VERSION 3.25)
project(Bennu VERSION 0.2.0 LANGUAGES C CXX)

option(BENNU_TESTS "Build the tests and benchmarks" OFF)
option(BENNU_VISION "Build the vision plug-in, as the tests also do" OFF)
option(BENNU_KAFKA "Build the Kafka plug-in, as the tests also do" OFF)
option(BENNU_DESIGNER "Build the designer, as the tests also do unless they run under a sanitizer" OFF)
if(BENNU_TESTS AND NOT BENNU_SANITIZE)
  set(BENNU_DESIGNER ON)
endif()

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)
include(cmake/Sdk.cmake)

foreach(folder base wire operators processes coreservices layer fleet lab cli)
  add_subdirectory(${folder})
endforeach()
if(BENNU_DESIGNER)
  add_subdirectory(designer)
endif()

add_subdirectory(packaging)

if(BENNU_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
