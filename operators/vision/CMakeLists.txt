add_subdirectory(images)

# A library first, so that the tests can link what the plug-in holds.
bennu_library(vision USES bennu_images PRIVATE PkgConfig::dlib)
set_target_properties(bennu_vision PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(BENNU_SANITIZE)
  # It is nearly all dlib's code, which would take seconds for an image.
  set_source_files_properties(face_finder.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2;-g0")
endif()

bennu_plugin(vision $<TARGET_OBJECTS:bennu_vision>)
target_link_libraries(vision PRIVATE bennu_vision)
set_target_properties(vision PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${BENNU_PLUGIN_DIR})
install(TARGETS vision DESTINATION ${BENNU_PLUGIN_DIR} COMPONENT plugins)
