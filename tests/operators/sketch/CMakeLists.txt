bennu_tests(sketch bennu_sketch)
