infersweep_component(executor SOURCES draft_model.cpp drafter.cpp rank.cpp PUBLIC model)
