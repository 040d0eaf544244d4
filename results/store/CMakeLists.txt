infersweep_component(store
  PUBLIC samples
  PRIVATE inferencex platform secrets tables SQLite::SQLite3)
