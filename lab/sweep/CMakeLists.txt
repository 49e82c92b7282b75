bennu_library(sweep USES bennu_sim PRIVATE bennu_gossip)
