infersweep_component(store PUBLIC samples PRIVATE inferencex secrets tables SQLite::SQLite3)
