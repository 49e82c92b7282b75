bennu_library(test_site USES bennu_local bennu_outside PRIVATE Boost::json)
find_program(BENNU_ETCD etcd REQUIRED)
set_property(SOURCE etcd.cpp PROPERTY COMPILE_DEFINITIONS BENNU_ETCD="${BENNU_ETCD}")
