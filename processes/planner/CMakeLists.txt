bennu_library(planner USES bennu_cql bennu_outside)
