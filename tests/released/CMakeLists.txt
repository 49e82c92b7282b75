file(GLOB releases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [0-9]*)
foreach(release ${releases})
  bennu_script_test(Released.StateOf${release}RunsToItsEnd released.py check $<TARGET_FILE:bennu>
                    ${CMAKE_CURRENT_SOURCE_DIR}/${release})
endforeach()
