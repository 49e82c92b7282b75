bennu_library(real USES bennu_keys PRIVATE Boost::json PkgConfig::zmq spdlog::spdlog SQLiteCpp Threads::Threads)
