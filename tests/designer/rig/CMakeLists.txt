bennu_library(designer_rig USES bennu_builtin bennu_designer_ui bennu_test_support Qt6::Test)
