bennu_library(fleet USES bennu_layer bennu_real bennu_outside PRIVATE bennu_connect fmt::fmt)
add_subdirectory(etcd)
