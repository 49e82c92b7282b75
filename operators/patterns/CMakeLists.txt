bennu_library(patterns USES bennu_sketch PRIVATE bennu_io Eigen3::Eigen)
