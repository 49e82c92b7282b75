bennu_library(mining USES bennu_api PRIVATE bennu_expr bennu_stream)
