# Bennu::sdk, which plug-ins are compiled against both here and once it is installed.
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/BennuPlugin.cmake)

# Relative to the folder above the program's, where `--plugin NAME` looks.
set(BENNU_PLUGIN_DIR lib/bennu)

block()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME sdk)
  # The headers fix the layout of all that a plug-in shares with the program, so the SDK's version has their digest.
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} base/*.hpp operators/api/*.hpp)
  # The Kafka plug-in also uses these, which are not installed.
  file(GLOB inner CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} operators/connect/*.hpp operators/outside/*.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers} ${inner})
  set(digest "")
  foreach(header ${headers} ${inner})
    file(READ ${header} text)
    string(SHA256 digest "${digest}${text}")
  endforeach()
  foreach(header ${headers})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION include/bennu/${folder})
  endforeach()
  string(SUBSTRING ${digest} 0 8 digest)
  string(JOIN + version ${PROJECT_VERSION} ${digest} ${BENNU_SANITIZE})

  set(generated ${PROJECT_BINARY_DIR}/include/sdk)
  file(CONFIGURE OUTPUT ${generated}/operators/api/sdk_version.hpp
       CONTENT "#pragma once\n\n#define BENNU_SDK_VERSION \"${version}\"\n")
  install(DIRECTORY ${generated}/ DESTINATION include/bennu)

  add_library(bennu_sdk INTERFACE)
  add_library(Bennu::sdk ALIAS bennu_sdk)
  set_target_properties(bennu_sdk PROPERTIES EXPORT_NAME sdk)
  foreach(part base api sdk)
    target_include_directories(bennu_sdk INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include/${part}>)
  endforeach()
  target_link_libraries(bennu_sdk INTERFACE Boost::headers)
  target_compile_features(bennu_sdk INTERFACE cxx_std_20)
  target_compile_options(bennu_sdk INTERFACE -ffp-contract=off)
  if(BENNU_SANITIZE)
    target_compile_options(bennu_sdk INTERFACE -fsanitize=${BENNU_SANITIZE})
    target_link_options(bennu_sdk INTERFACE -fsanitize=${BENNU_SANITIZE})
  endif()

  write_basic_package_version_file(BennuConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(TARGETS bennu_sdk EXPORT BennuTargets INCLUDES DESTINATION include/bennu)
  install(EXPORT BennuTargets NAMESPACE Bennu:: DESTINATION lib/cmake/Bennu)
  install(FILES cmake/BennuConfig.cmake cmake/BennuPlugin.cmake ${PROJECT_BINARY_DIR}/BennuConfigVersion.cmake
          DESTINATION lib/cmake/Bennu)
endblock()
