bennu_library(etcd USES bennu_real bennu_outside PRIVATE Boost::json fmt::fmt)
