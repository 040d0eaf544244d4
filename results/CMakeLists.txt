infersweep_component(results
  SOURCES
    aggregate.cpp collect.cpp compare.cpp compare_output.cpp energy.cpp job_variables.cpp
    listing.cpp migrations.cpp point_columns.cpp power_log.cpp process.cpp sample.cpp sqlite.cpp
    store.cpp table.cpp
  PUBLIC matrix
  PRIVATE SQLite::SQLite3)
