bennu_library(io USES bennu_api PRIVATE date::date-tz simdjson::simdjson ${BENNU_LIBCSV})
bennu_hot_loops(cells.cpp field_splitter.cpp row_builder.cpp)
