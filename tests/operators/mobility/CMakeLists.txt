bennu_tests(mobility bennu_mobility)
