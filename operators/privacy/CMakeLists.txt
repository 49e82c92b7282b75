bennu_library(privacy USES bennu_sketch PRIVATE PkgConfig::sodium)
