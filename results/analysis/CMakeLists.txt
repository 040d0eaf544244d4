infersweep_component(analysis
  SOURCES
    across.cpp across_output.cpp allowance.cpp compare.cpp compare_output.cpp gate.cpp history.cpp launches.cpp
    measurement.cpp newest.cpp point_filter.cpp ranking.cpp ranking_output.cpp selection.cpp
    significance.cpp
  PUBLIC fit results
  PRIVATE Boost::headers)
