# For find_package(Bennu): the function bennu_plugin, the headers as Bennu::sdk, and the program as Bennu::bennu.
include(CMakeFindDependencyMacro)
find_dependency(Boost 1.81 CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/BennuTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/BennuPlugin.cmake)
