infersweep_component(plan SOURCES launch_plan.cpp PUBLIC base)
