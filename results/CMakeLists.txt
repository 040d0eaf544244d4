infersweep_component(results
  SOURCES
    aggregate.cpp collect.cpp compare.cpp compare_output.cpp job_variables.cpp
    listing.cpp migrations.cpp point_columns.cpp process.cpp sample.cpp sqlite.cpp
    store.cpp table.cpp
  PUBLIC matrix
  PRIVATE power SQLite::SQLite3)
