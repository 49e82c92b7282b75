bennu_library(relation USES bennu_api bennu_expr PRIVATE bennu_stream)
