infersweep_component(results
  SOURCES
    aggregate.cpp aliases.cpp collect.cpp conditions.cpp database_file.cpp digest.cpp eval_row.cpp fields.cpp
    job_variables.cpp listing.cpp metrics.cpp migrations.cpp point.cpp point_columns.cpp
    process.cpp provenance.cpp run_file.cpp sample.cpp sample_query.cpp skipped_point.cpp slo.cpp sqlite.cpp
    store.cpp store_writer.cpp table.cpp
  PUBLIC matrix
  PRIVATE power simdjson::simdjson SQLite::SQLite3)

add_subdirectory(analysis)
add_subdirectory(ingest)
add_subdirectory(report)
