# These tests are a program of their own, because the emulator needs ASan in the whole process.
add_executable(infersweep-gpu-tests failures_test.cpp model_test.cpp ops_test.cpp)
target_link_libraries(infersweep-gpu-tests PRIVATE test_main check cpu emulator gpu)
target_compile_options(infersweep-gpu-tests PRIVATE -O0)
add_dependencies(infersweep-gpu-tests emulated_images programs)
catch_discover_tests(infersweep-gpu-tests PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_GROUPS cores:1)

# The modules' tests need those that scripts/test --gpus builds.
get_property(objects GLOBAL PROPERTY gpu_objects)
if(objects MATCHES sm_90/native AND objects MATCHES gfx950/native AND objects MATCHES gfx1101/native)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE asan_library OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_sources(infersweep-gpu-tests PRIVATE choosing_test.cpp modules_test.cpp)
  set_property(SOURCE choosing_test.cpp modules_test.cpp PROPERTY COMPILE_DEFINITIONS
    PRELOADS="${asan_library}:$<TARGET_FILE:asan_first>"
    STAND_IN_FOLDER="$<TARGET_FILE_DIR:stand_in_cuda>")
  add_dependencies(infersweep-gpu-tests stand_in_drivers)
endif()
