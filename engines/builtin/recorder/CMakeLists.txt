infersweep_component(recorder COLD PUBLIC gpu json PRIVATE bench)

# Only scripts/gpu-budgets runs this, and it is not installed.
add_executable(infersweep-record-steps main.cpp)
target_link_libraries(infersweep-record-steps PRIVATE recorder)
target_compile_options(infersweep-record-steps PRIVATE -Og)
use_precompiled_headers(infersweep-record-steps)
set_target_properties(recorder infersweep-record-steps PROPERTIES EXCLUDE_FROM_ALL ON)
