infersweep_component(cli COLD PUBLIC commands PRIVATE worker)

add_executable(infersweep main.cpp)
target_link_libraries(infersweep PRIVATE cli terminal CLI11::CLI11)
target_compile_options(infersweep PRIVATE -Og)
use_precompiled_headers(infersweep)
