bennu_library(mobility USES bennu_sketch PRIVATE bennu_io PkgConfig::re2)
