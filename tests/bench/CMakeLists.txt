file(GLOB sources CONFIGURE_DEPENDS *.cpp *.hpp)
add_executable(bennu-bench ${sources})
target_link_libraries(bennu-bench PRIVATE bennu_test_site ${BENNU_LIBCSV})
add_dependencies(bennu-bench bennu)

file(GLOB processes CONFIGURE_DEPENDS *.yaml)
foreach(process ${processes})
  cmake_path(GET process FILENAME name)
  configure_file(${process} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench/${name} COPYONLY)
endforeach()

# A size that ends inside a window. These check the answers, not the speed.
foreach(workload telemetry two-nodes text-keys files)
  add_test(NAME Bench.GivesTheRightAnswer/${workload} COMMAND bennu-bench ${workload} --rows 1234567 --runs 1)
  set_tests_properties(Bench.GivesTheRightAnswer/${workload} PROPERTIES LABELS bench TIMEOUT 300)
endforeach()
