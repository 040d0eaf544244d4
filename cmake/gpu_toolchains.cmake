# Finds the GPU compilers and decides which chips to build for. For VENDOR in cuda and hip it sets
# VENDOR_found and VENDOR_targets, and makes the target VENDOR_headers.

set(INFERSWEEP_GPU_TARGETS local CACHE STRING
  "Chips to build for: a list of 'local', 'all' and names such as sm_90 or gfx942")

set(cuda_known_targets sm_80 sm_90 sm_100 sm_103 sm_120)
set(hip_known_targets gfx90a gfx942 gfx950 gfx1100 gfx1101)
set(kernel_includes ${PROJECT_BINARY_DIR}/include/kernels ${PROJECT_BINARY_DIR}/include/gpu)

find_program(INFERSWEEP_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin
  PATHS /usr/local/cuda)
if(INFERSWEEP_NVCC)
  file(REAL_PATH ${INFERSWEEP_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH cuda_root)
  cmake_path(GET cuda_root PARENT_PATH cuda_root)
  find_path(cuda_include cuda.h HINTS ${cuda_root}/include NO_CACHE)
endif()
if(cuda_include)
  set(cuda_found TRUE)
  add_library(cuda_headers INTERFACE)
  target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_include})
  target_compile_definitions(cuda_headers INTERFACE INFERSWEEP_CUDA)
  execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE nvcc_targets)
endif()

# ROCm's own Clang if there is one, and otherwise the one that scripts/install-hip installs.
find_program(INFERSWEEP_HIP_CLANG NAMES amdclang++ clang++-22 clang++-21 clang++-20
  HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin llvm/bin)
find_path(hip_include hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include
  NO_CACHE)
if(INFERSWEEP_HIP_CLANG AND hip_include)
  set(hip_found TRUE)
  add_library(hip_headers INTERFACE)
  target_include_directories(hip_headers SYSTEM INTERFACE ${hip_include})
  target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__)
endif()

# An older compiler builds the targets that it has.
function(drop_unknown_targets vendor list)
  foreach(target IN LISTS ${list})
    if(vendor STREQUAL "cuda")
      set(compiler ${nvcc})
      string(FIND "${nvcc_targets}" "${target}\n" result)
      string(COMPARE EQUAL ${result} -1 is_unknown)
    else()
      set(compiler ${INFERSWEEP_HIP_CLANG})
      execute_process(COMMAND ${compiler} -x hip --offload-arch=${target} --offload-device-only
        -nogpuinc -nogpulib -fsyntax-only /dev/null RESULT_VARIABLE is_unknown ERROR_QUIET)
    endif()
    if(is_unknown)
      message(WARNING "${compiler} cannot build for ${target}")
      list(REMOVE_ITEM ${list} ${target})
    endif()
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

foreach(vendor cuda hip)
  if(${vendor}_found)
    drop_unknown_targets(${vendor} ${vendor}_known_targets)
  endif()
endforeach()

set(cuda_targets "")
set(hip_targets "")
foreach(choice IN LISTS INFERSWEEP_GPU_TARGETS)
  set(names ${choice})
  if(choice STREQUAL "all")
    set(names ${cuda_known_targets} ${hip_known_targets})
  elseif(choice STREQUAL "local")
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/lib/local-gpus OUTPUT_VARIABLE names)
    string(REGEX MATCHALL "[a-z0-9_]+" names "${names}")
  endif()
  foreach(name IN LISTS names)
    if(name MATCHES "^sm_[0-9]+$")
      set(vendor cuda)
    elseif(name MATCHES "^gfx[0-9a-f]+$")
      set(vendor hip)
    else()
      message(FATAL_ERROR "'${name}' is no GPU target; they look like sm_90 or gfx942")
    endif()
    if(NOT ${vendor}_found AND name STREQUAL choice)
      message(FATAL_ERROR "${name} needs the ${vendor} toolchain; see docs/gpu.md")
    elseif(NOT ${vendor}_found)
      list(APPEND ${vendor}_skipped ${name})
    else()
      if(choice STREQUAL "local")
        drop_unknown_targets(${vendor} name)
      endif()
      list(APPEND ${vendor}_targets ${name})
    endif()
  endforeach()
endforeach()
foreach(vendor cuda hip)
  list(REMOVE_DUPLICATES ${vendor}_targets)
  if(${vendor}_skipped)
    message(WARNING "No ${vendor} toolchain, so nothing is built for ${${vendor}_skipped}; "
                    "see docs/gpu.md")
  endif()
endforeach()

# Clang writes no dependency file when it compiles only for a device, so this lists all that a
# kernel may include.
set(kernel_patterns gpu/device/* gpu/*.hpp shapes/*.hpp *.hpp)
list(TRANSFORM kernel_patterns PREPEND ${PROJECT_SOURCE_DIR}/kernels/)
file(GLOB kernel_sources CONFIGURE_DEPENDS ${kernel_patterns})

# compile_kernels(VENDOR TARGET BUILD SOURCE RESULT [FLAG...]): adds the rule that makes the code
# object gpu/TARGET/BUILD.elf from a file of kernels/gpu/device, and sets RESULT to its path.
function(compile_kernels vendor target build source result)
  set(object ${PROJECT_BINARY_DIR}/gpu/${target}/${build}.elf)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/gpu/${target})
  if(vendor STREQUAL "cuda")
    # Only code for that chip's family, which CUDA 12.9 added, may hold its FP4 instructions.
    if(target STREQUAL "sm_120" AND nvcc_targets MATCHES sm_121)
      set(target sm_120f)
    endif()
    set(command ${nvcc} -cubin -arch=${target} -ccbin ${CMAKE_CXX_COMPILER}
      --expt-relaxed-constexpr -Xcompiler -fno-strict-aliasing)
    set(strict -Werror all-warnings)
  else()
    # Version 5 of the code object is the newest that every ROCm 6 loads.
    set(command ${INFERSWEEP_HIP_CLANG} -x hip --offload-arch=${target} --offload-device-only
      --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=5 -fno-strict-aliasing
      -Wall -Wextra)
    set(strict -Werror)
  endif()
  if(INFERSWEEP_WERROR)
    list(APPEND command ${strict})
  endif()
  list(TRANSFORM kernel_includes PREPEND -I OUTPUT_VARIABLE includes)
  set(source ${PROJECT_SOURCE_DIR}/kernels/gpu/device/${source})
  list(APPEND command -std=c++20 -O3 ${includes} ${ARGN} ${source})
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_COMMAND} "-DWORDS=${command}" "-DINPUTS=${kernel_sources}" -DOUTPUT=${object}
      -DSOURCE=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/cached_compile.cmake
    DEPENDS ${kernel_sources}
    COMMENT "Building the ${build} kernels for ${target}"
    VERBATIM)
  set_property(GLOBAL APPEND PROPERTY gpu_objects ${object})
  set(${result} ${object} PARENT_SCOPE)
endfunction()
