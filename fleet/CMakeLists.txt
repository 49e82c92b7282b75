bennu_library(fleet USES bennu_layer bennu_real bennu_outside PRIVATE bennu_builtin bennu_connect bennu_planner fmt::fmt)
add_subdirectory(etcd)
