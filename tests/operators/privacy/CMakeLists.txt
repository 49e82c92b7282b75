bennu_tests(privacy bennu_privacy)
