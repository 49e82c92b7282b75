bennu_tests(connect bennu_kafka bennu_connect bennu_io bennu_outside bennu_test_site fmt::fmt PkgConfig::httplib
            PkgConfig::rdkafka SQLiteCpp)
add_dependencies(test_connect bennu kafka)
