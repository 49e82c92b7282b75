bennu_library(sketch USES bennu_stream bennu_expr PRIVATE PkgConfig::sodium)
