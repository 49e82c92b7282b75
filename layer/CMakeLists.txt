bennu_library(layer USES bennu_coreservices bennu_api)
bennu_hot_loops(packing.cpp)
add_subdirectory(workflows)
