infersweep_component(cli PUBLIC commands PRIVATE worker)

add_executable(infersweep main.cpp)
target_link_libraries(infersweep PRIVATE cli terminal CLI11::CLI11)
