bennu_library(base USES Boost::headers fmt::fmt PRIVATE PkgConfig::xxhash)
bennu_hot_loops(column.cpp time.cpp)
