bennu_tests(patterns bennu_patterns)
