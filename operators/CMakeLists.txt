foreach(folder api outside expr io stream relation mining health connect lift sketch privacy patterns mobility
               gossip builtin plugins)
  add_subdirectory(${folder})
endforeach()

if(BENNU_VISION OR BENNU_TESTS)
  add_subdirectory(vision)
endif()
if(BENNU_KAFKA OR BENNU_TESTS)
  add_subdirectory(kafka)
endif()
