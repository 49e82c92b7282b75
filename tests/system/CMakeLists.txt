bennu_tests(system bennu_test_site Boost::json)
add_library(true_timers MODULE preload/true_timers.cpp)
set_target_properties(true_timers PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_system bennu true_timers)
find_library(BENNU_FAKETIME libfaketimeMT.so.1 PATH_SUFFIXES faketime)
string(LENGTH "${BENNU_SANITIZE}" sanitized)
set_property(SOURCE device_faults_test.cpp PROPERTY COMPILE_DEFINITIONS BENNU_FAKETIME="${BENNU_FAKETIME}"
             BENNU_SANITIZED=$<BOOL:${sanitized}>)
