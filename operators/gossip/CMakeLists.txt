bennu_library(gossip USES bennu_api PRIVATE bennu_io)
