#include <algorithm>

#include "core/strings.hpp"
#include "fuzz/target.hpp"
#include "weights/safetensors.hpp"

namespace infersweep::fuzz {
namespace {

void take_safetensors(std::string_view bytes) {
  const weights::SafetensorsFile file(scratch_file("model.safetensors", bytes));
  for (const auto& entry : file.tensors()) {
    const weights::StoredTensor& tensor = entry.second;
    const bool is_float = is_among(tensor.dtype, {"BF16", "F16", "F32"});
    const bool is_code = is_among(tensor.dtype, {"U8", "F8_E4M3", "F8_E8M0"});
    if (!(is_float || is_code) || std::ranges::count(tensor.shape, 0) > 0) {
      continue;
    }
    std::size_t elements = 1;
    for (const std::int64_t extent : tensor.shape) {
      elements *= extent;
      expect(elements <= bytes.size(), "a tensor lies within its file");
    }
    expect_no_error([&] {
      std::vector<float> floats(elements);
      std::vector<kernels::Bf16> halves(elements);
      std::vector<std::uint8_t> codes(elements);
      if (is_float) {
        file.read(tensor, 0, floats);
        file.read(tensor, 0, halves);
      } else {
        file.read(tensor, 0, codes);
      }
    });
  }
}

std::vector<std::string> safetensors_seeds() {
  std::string header = R"({"__metadata__":{"format":"pt"},
      "a":{"dtype":"BF16","shape":[2,2],"data_offsets":[0,8]},
      "b":{"dtype":"F16","shape":[4],"data_offsets":[8,16]},
      "c":{"dtype":"F32","shape":[],"data_offsets":[16,20]},
      "d":{"dtype":"F8_E4M3","shape":[1,4],"data_offsets":[20,24]},
      "e":{"dtype":"I64","shape":[1],"data_offsets":[24,32]}})";
  header.resize(512, ' ');
  return {std::string("\0\2\0\0\0\0\0\0", 8) + header + std::string(32, '\x7c')};
}

}  // namespace

Target safetensors_target() {
  return {"safetensors", take_safetensors, safetensors_seeds};
}

}  // namespace infersweep::fuzz
