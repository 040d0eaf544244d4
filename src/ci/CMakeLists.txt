infersweep_component(ci
  SOURCES
    checkout.cpp collection.cpp comment.cpp data_branch.cpp first_look.cpp pairing.cpp
    plan.cpp planning.cpp replacements.cpp
    settings.cpp shard_run.cpp sharding.cpp summary.cpp trigger.cpp trimming.cpp verdict.cpp
  PUBLIC analysis sweep
  PRIVATE ingest report)
