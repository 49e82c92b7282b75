# A library first, so that the tests can link what the plug-in holds. Like the SDK's code, that of the connectors comes
# from the program that loads it, so only their headers are used.
bennu_library(kafka USES Bennu::sdk PRIVATE fmt::fmt PkgConfig::rdkafka)
foreach(part connect io outside)
  target_include_directories(bennu_kafka PRIVATE ${PROJECT_BINARY_DIR}/include/${part})
endforeach()
set_target_properties(bennu_kafka PROPERTIES POSITION_INDEPENDENT_CODE ON)

bennu_plugin(kafka $<TARGET_OBJECTS:bennu_kafka>)
target_link_libraries(kafka PRIVATE bennu_kafka)
set_target_properties(kafka PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${BENNU_PLUGIN_DIR})
install(TARGETS kafka DESTINATION ${BENNU_PLUGIN_DIR} COMPONENT plugins)
