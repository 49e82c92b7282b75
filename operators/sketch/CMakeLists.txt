bennu_library(sketch USES bennu_stream bennu_expr bennu_lift PRIVATE PkgConfig::sodium)
