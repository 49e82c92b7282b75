# fuzz_target(NAME [USES target...] [WITH source...]): NAME.cpp, as the program fuzz_NAME in the `asan` preset.
# WITH names the few sources that it needs of a library that would take minutes to build.
function(fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;WITH")
  target_link_libraries(test_fuzz PRIVATE ${arg_USES})
  if(BENNU_SANITIZE MATCHES fuzzer)
    list(TRANSFORM arg_WITH PREPEND ${PROJECT_SOURCE_DIR}/)
    add_executable(fuzz_${name} ${name}.cpp fuzz.cpp ${arg_WITH})
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_options(fuzz_${name} PRIVATE -ffunction-sections)
    target_link_libraries(fuzz_${name} PRIVATE ${arg_USES} bennu_test_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
  endif()
endfunction()

bennu_tests(fuzz bennu_layer bennu_real)

fuzz_target(binaries USES bennu_images bennu_health bennu_plugins)
fuzz_target(connections USES bennu_connect bennu_io bennu_keys bennu_outside
            WITH wire/real/address.cpp wire/real/hello.cpp)
fuzz_target(expressions USES bennu_stream)
fuzz_target(processes USES bennu_builtin bennu_scenario)
fuzz_target(protocol USES bennu_builtin bennu_processes bennu_wire
            WITH coreservices/messages.cpp coreservices/storage.cpp layer/copy_format.cpp layer/messages.cpp
                 layer/replica_store.cpp layer/replicator.cpp)
fuzz_target(queries USES bennu_builtin bennu_planner)
fuzz_target(tables USES bennu_io bennu_scenario)
