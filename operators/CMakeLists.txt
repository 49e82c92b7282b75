foreach(folder api outside expr io stream health connect lift sketch privacy mobility builtin plugins)
  add_subdirectory(${folder})
endforeach()

if(BENNU_VISION OR BENNU_TESTS)
  add_subdirectory(vision)
endif()
