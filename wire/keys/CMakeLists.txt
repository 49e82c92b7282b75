bennu_library(keys USES bennu_wire PRIVATE PkgConfig::sodium)
