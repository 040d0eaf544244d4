# These tests are a program of their own, because the emulator needs ASan in the whole process.
add_executable(infersweep-gpu-tests ops_test.cpp)
target_link_libraries(infersweep-gpu-tests PRIVATE test_main check cpu emulator gpu scheduler)
target_compile_options(infersweep-gpu-tests PRIVATE -O0)
add_dependencies(infersweep-gpu-tests emulated_images programs)
catch_discover_tests(infersweep-gpu-tests PROPERTIES SKIP_RETURN_CODE 77)
