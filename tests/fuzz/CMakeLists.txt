# fuzz_target(NAME LIBRARY...): NAME.cpp, as the program fuzz_NAME in the `asan` preset.
function(fuzz_target name)
  target_link_libraries(test_fuzz PRIVATE ${ARGN})
  if(BENNU_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} ${name}.cpp fuzz.cpp)
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN} bennu_test_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

# It links no library but those of the targets, so that every build shows when one is missing there.
bennu_tests(fuzz)

fuzz_target(binaries bennu_images bennu_health bennu_plugins)
fuzz_target(connections bennu_connect bennu_io bennu_keys bennu_outside bennu_real)
fuzz_target(expressions bennu_stream)
fuzz_target(processes bennu_builtin bennu_scenario)
fuzz_target(protocol bennu_builtin bennu_layer)
fuzz_target(queries bennu_builtin bennu_planner)
fuzz_target(tables bennu_io bennu_scenario)
