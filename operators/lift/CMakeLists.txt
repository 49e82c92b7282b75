bennu_library(lift USES bennu_api PRIVATE bennu_expr bennu_io)
