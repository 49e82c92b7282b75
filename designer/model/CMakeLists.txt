bennu_library(designer_model USES bennu_processes PRIVATE yaml-cpp)
