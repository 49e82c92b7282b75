bennu_tests(lift bennu_lift bennu_builtin bennu_sim bennu_test_site)
add_dependencies(test_lift bennu)
