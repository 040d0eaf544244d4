# The emulator and the kernels that it runs are always built with ASan, and check alignment.

find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(emulator_sanitizers INTERFACE)
target_link_options(emulator_sanitizers INTERFACE -fsanitize=address,alignment,bounds)

set(instrumented -g1 -fno-strict-aliasing -fsanitize=address,alignment,bounds
  -fno-sanitize-recover=all --param=asan-use-after-return=0)

add_library(emulator SHARED
  fiber.cpp grid.cpp libraries.cpp matrix_instructions.cpp runtime.cpp
  ${PROJECT_SOURCE_DIR}/src/platform/shared_library.cpp)
target_include_directories(emulator PUBLIC
  ${PROJECT_SOURCE_DIR}/tests
  ${PROJECT_BINARY_DIR}/include/platform
  ${PROJECT_BINARY_DIR}/include/gpu
  ${PROJECT_BINARY_DIR}/include/kernels)
target_link_libraries(emulator PUBLIC emulator_sanitizers PRIVATE Boost::context ${CMAKE_DL_LIBS})
target_compile_definitions(emulator PRIVATE IMAGE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties(matrix_instructions.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_custom_target(emulated_images)

function(add_image flavour lanes)
  set(name emulated-${flavour})
  add_library(${name} MODULE image.cpp)
  target_compile_definitions(${name} PRIVATE INFERSWEEP_EMULATED_TILES EMULATED_LANES=${lanes} ${ARGN})
  target_compile_options(${name} PRIVATE -O1 ${instrumented})
  target_link_libraries(${name} PRIVATE emulator)
  # Every image has the same inline functions, with different bodies.
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  add_dependencies(emulated_images ${name})
endfunction()

# Each has the narrow instructions of the richest chip of its kind: sm_120, gfx942 and gfx950.
add_image(mma 32 GPU_HAS_MMA GPU_HAS_FP8 GPU_HAS_NVFP4 GPU_HAS_MXFP4)
add_image(mfma16 64 GPU_HAS_MFMA=16 GPU_HAS_FP8)
add_image(mfma32 64 GPU_HAS_MFMA=32 GPU_HAS_FP8 GPU_HAS_MXFP4)
add_image(wmma 32 GPU_HAS_WMMA)
add_image(portable32 32)
add_image(portable64 64)

add_subdirectory(drivers)
