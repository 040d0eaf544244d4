infersweep_component(results
  SOURCES aggregate.cpp compare.cpp compare_output.cpp listing.cpp migrations.cpp point_columns.cpp
    sample.cpp sqlite.cpp store.cpp table.cpp
  PUBLIC matrix
  PRIVATE SQLite::SQLite3)
