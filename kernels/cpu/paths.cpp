#include "cpu/paths.hpp"

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::kernels::cpu {

std::vector<KernelSet> usable_paths() {
  std::vector<KernelSet> paths;
#if defined(__x86_64__)
  // These checks include the operating system's support for the registers.
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bf16")) {
    paths.push_back(avx512_kernels());
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    paths.push_back(avx2_kernels());
  }
#endif
  paths.push_back(portable_kernels());
  return paths;
}

KernelSet choose_path(std::string_view name) {
  std::vector<std::string> names;
  for (const KernelSet& path : usable_paths()) {
    if (name == "auto" || name == path.name) {
      return path;
    }
    names.emplace_back(path.name);
  }
  fail("this processor cannot run the '{}' kernels; it can run: {}", name, join(names, ", "));
}

}  // namespace infersweep::kernels::cpu
