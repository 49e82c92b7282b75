bennu_tests(cql bennu_builtin bennu_io bennu_layer bennu_planner bennu_real bennu_sim bennu_stream SQLiteCpp)
find_program(BENNU_AVR_GCC avr-gcc REQUIRED)
find_program(BENNU_AVR_SIZE avr-size REQUIRED)
set_property(SOURCE motes_test.cpp PROPERTY COMPILE_DEFINITIONS BENNU_CC="${CMAKE_C_COMPILER}"
             BENNU_AVR_GCC="${BENNU_AVR_GCC}" BENNU_AVR_SIZE="${BENNU_AVR_SIZE}")

foreach(story command_line prompt catalogue roles deliveries motes new_image replanning leaders)
  bennu_script_test(Query.${story} stories.py $<TARGET_FILE:bennu> ${story})
endforeach()
