bennu_library(processes USES bennu_api bennu_expr PRIVATE bennu_outside yaml-cpp)
add_subdirectory(cql)
add_subdirectory(planner)
