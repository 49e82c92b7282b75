bennu_library(wire USES bennu_base)
add_subdirectory(keys)
add_subdirectory(real)
