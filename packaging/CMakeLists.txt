# What is installed beside the programs, and the Debian packages: one for each component.
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/bennu COMPONENT layer)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/bennu COMPONENT layer)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/processes/examples DESTINATION share/doc/bennu/processes COMPONENT layer)

# The program writes these itself, which one for another processor cannot do here.
if(NOT CMAKE_CROSSCOMPILING)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  install(CODE "
    execute_process(COMMAND [[$<TARGET_FILE:bennu>]] manual man OUTPUT_FILE [[${here}/bennu.1]] COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND [[$<TARGET_FILE:bennu>]] manual bash OUTPUT_FILE [[${here}/bennu.bash]] COMMAND_ERROR_IS_FATAL ANY)"
          COMPONENT layer)
  install(FILES ${here}/bennu.1 DESTINATION share/man/man1 COMPONENT layer)
  install(FILES ${here}/bennu.bash DESTINATION share/bash-completion/completions RENAME bennu COMPONENT layer)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# These name /usr and /etc, so a plain `cmake --install` leaves them out.
install(FILES bennu-core.service bennu-layer.service DESTINATION /lib/systemd/system COMPONENT layer EXCLUDE_FROM_ALL)
install(FILES bennu DESTINATION /etc/default COMPONENT layer EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Bennu project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Stream processes that lose no data on devices that fail")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(same_bennu "bennu (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_LAYER_PACKAGE_NAME bennu)
set(CPACK_DEBIAN_LAYER_DESCRIPTION "The layer, the core services and the command line.")
set(CPACK_DEBIAN_LAYER_PACKAGE_DEPENDS "passwd, tzdata")
foreach(file conffiles postinst prerm)
  list(APPEND CPACK_DEBIAN_LAYER_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/${file})
endforeach()

set(CPACK_DEBIAN_DESIGNER_PACKAGE_NAME bennu-designer)
set(CPACK_DEBIAN_DESIGNER_DESCRIPTION "The window in which processes are drawn, run and watched.")
set(CPACK_DEBIAN_DESIGNER_PACKAGE_DEPENDS "${same_bennu}, qt6-qpa-plugins")

set(CPACK_DEBIAN_PLUGINS_PACKAGE_NAME bennu-plugins)
set(CPACK_DEBIAN_PLUGINS_DESCRIPTION "The plug-ins vision, for cameras and faces, and kafka.")
set(CPACK_DEBIAN_PLUGINS_PACKAGE_DEPENDS ${same_bennu})

set(CPACK_DEBIAN_SDK_PACKAGE_NAME bennu-dev)
set(CPACK_DEBIAN_SDK_DESCRIPTION "The headers and CMake files for writing plug-ins.")
set(CPACK_DEBIAN_SDK_PACKAGE_DEPENDS "${same_bennu}, libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev")
include(CPack)
