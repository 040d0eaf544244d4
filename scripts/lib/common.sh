# shellcheck shell=bash
# Sourced first by every script. It moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# shellcheck source=scripts/lib/packages.sh
source scripts/lib/packages.sh

# One compiler per core, but no more than memory allows at 1.5 GiB each.
parallel_jobs() {
  local cores by_memory
  cores=$(nproc)
  by_memory=$(awk '/^MemAvailable:/ { print int($2 / 1572864) }' /proc/meminfo)
  ((by_memory >= 1)) || by_memory=1
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < by_memory ? cores : by_memory))}"
}

# build_preset PRESET TARGET [CMAKE_OPTION...]. Its chatter goes to stderr.
build_preset() {
  local preset=$1 target=$2
  shift 2
  command -v cmake >/dev/null || die "cmake is not installed"
  cmake --preset "$preset" --log-level=WARNING "$@" >&2
  cmake --build --preset "$preset" --target "$target" --parallel "$(parallel_jobs)" >&2
}

# build_programs GPU_TARGETS [TARGET]: by default both programs and their modules, in build/.
build_programs() {
  local options=("-DINFERSWEEP_GPU_TARGETS=$1")
  [[ -z ${library_headers-} ]] || options+=("-DINFERSWEEP_GPU_LIBRARY_HEADERS=$library_headers")
  install_packages "${build_packages[@]}"
  # The tests need further packages, so a new tree leaves them out until scripts/test asks.
  [[ -f build/CMakeCache.txt ]] || options+=(-DINFERSWEEP_TESTS=OFF)
  build_preset release "${2:-programs}" "${options[@]}"
}

# Makes the next build_programs build the adapters to CUTLASS and cuDNN, with NVIDIA's headers from
# PyPI. cudnn.h comes from the system.
require_library_headers() {
  install_packages python3-venv
  install_python_packages .venv-gpu-libraries --no-deps nvidia-cutlass==4.2.0.0 \
    nvidia-cudnn-frontend==1.18.0
  local packages
  packages=$(echo "$PWD"/.venv-gpu-libraries/lib/python*/site-packages)
  library_headers="$packages/cutlass_library/source/include;$packages/include"
}

# The value of a variable in the release tree's CMake cache.
cached_value() {
  sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt
}

# Makes sure that CMake will find an nvcc, if only NVIDIA's own from PyPI.
require_nvcc() {
  if command -v nvcc >/dev/null || [[ -x ${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin/nvcc ]]; then
    return
  fi
  install_packages python3-venv
  install_python_packages .venv-cuda 'cuda-toolkit[nvcc,cudart,cccl,cublas]==13.0.2'
  CUDA_HOME=$(echo "$PWD"/.venv-cuda/lib/python*/site-packages/nvidia/cu13)
  export CUDA_HOME
}

# run_with_disassemblers PYTHON_FILE TARGET...: builds the targets, and gives the program the list of
# code objects and the tools that read them.
run_with_disassemblers() {
  cmake --build build --target "${@:2}" --parallel "$(parallel_jobs)" >&2
  local tools=() nvdisasm objdump
  if grep -q /sm_ build/gpu/objects.txt; then
    nvdisasm=$(dirname "$(realpath "$(cached_value INFERSWEEP_NVCC)")")/nvdisasm
    if [[ ! -x $nvdisasm ]]; then
      install_packages python3-venv
      install_python_packages .venv-nvdisasm nvidia-cuda-nvdisasm==13.5.76
      nvdisasm=$(echo .venv-nvdisasm/lib/python*/site-packages/nvidia/cu13/bin/nvdisasm)
    fi
    tools+=(--nvdisasm "$nvdisasm")
  fi
  if grep -q /gfx build/gpu/objects.txt; then
    objdump=$("$(cached_value INFERSWEEP_HIP_CLANG)" -print-prog-name=llvm-objdump)
    tools+=(--llvm-folder "$(dirname "$objdump")")
  fi
  python3 "$1" "${tools[@]}" build/gpu/objects.txt
}

# For a script that takes no arguments: prints its opening comment if it gets any.
refuse_arguments() {
  (($# > 0)) || return 0
  show_usage "$1"
}

# Prints the opening comment of the running script, and exits as the argument deserves.
show_usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "scripts/$(basename "$0")"
  if [[ $1 == -h || $1 == --help ]]; then
    exit 0
  fi
  say "error: unknown argument '$1'"
  exit 2
}
