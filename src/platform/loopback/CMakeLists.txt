# Other people's programs load this library, and have no sanitizer's runtime.
add_library(infersweep-loopback MODULE loopback.cpp)
target_compile_options(infersweep-loopback PRIVATE -fno-sanitize=all)
target_link_options(infersweep-loopback PRIVATE -fno-sanitize=all -Wl,--as-needed)
set_target_properties(infersweep-loopback PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/infersweep)
