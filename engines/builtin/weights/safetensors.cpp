#include "weights/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/error.hpp"
#include "json/json.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::weights {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::uint64_t length_bytes = 8;
constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.
constexpr std::int64_t max_tensor_bytes = std::int64_t{1} << 50;

/// 0 for the types that we cannot read.
int element_bytes(std::string_view dtype) {
  if (dtype == "BF16" || dtype == "F16") {
    return 2;
  }
  if (dtype == "U8" || dtype == "I8" || dtype == "F8_E4M3" || dtype == "F8_E8M0") {
    return 1;
  }
  if (dtype == "F32" || dtype == "I32") {
    return 4;
  }
  return dtype == "I64" ? 8 : 0;
}

float half_to_float(std::uint16_t bits) {
  const std::uint32_t magnitude = (bits & 0x7FFFU) << 13U;
  // Scaling moves the exponent from a bias of 15 to one of 127, subnormals included.
  const float value = (bits & 0x7C00U) == 0x7C00U ? std::bit_cast<float>(magnitude | 0x7F800000U)
                                                  : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -value : value;
}

template <class Stored, class Convert>
void read_converted(const File& file, std::uint64_t offset, std::span<float> values,
                    Convert convert) {
  std::vector<Stored> stored(values.size());
  file.read_at(offset, stored.data(), stored.size() * sizeof(Stored));
  std::ranges::transform(stored, values.begin(), convert);
}

}  // namespace

SafetensorsFile::SafetensorsFile(const fs::path& path) : file_(path, File::Mode::read) {
  const std::string header = read_header();
  const std::uint64_t data_start = length_bytes + header.size();
  const JsonField entries = JsonField::parse(header, "the header of " + path.string());

  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  for (const std::string& name : entries.keys()) {
    if (name == "__metadata__") {
      continue;
    }
    const JsonField entry = entries[name];
    const std::int64_t begin = entry["data_offsets"].at(0).integer(0, max_tensor_bytes);
    const std::int64_t end = entry["data_offsets"].at(1).integer(begin, max_tensor_bytes);
    StoredTensor tensor{.dtype = entry["dtype"].string(), .offset = data_start + begin};
    double bytes = element_bytes(tensor.dtype);  // A double cannot overflow, and is exact here.
    for (const JsonField& extent : entry["shape"].items()) {
      tensor.shape.push_back(extent.integer(0, max_tensor_bytes));
      bytes *= static_cast<double>(tensor.shape.back());
    }
    if (element_bytes(tensor.dtype) != 0 && bytes != static_cast<double>(end - begin)) {
      entry.reject(fmt::format("has {} bytes, but its shape needs {}", end - begin, bytes));
    }
    ranges.emplace_back(begin, end);
    tensors_.emplace(name, std::move(tensor));
  }

  std::ranges::sort(ranges);
  std::int64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin < covered) {
      fail("{} is damaged: two tensors overlap at byte {}", path.string(), data_start + begin);
    }
    covered = end;
  }
  if (data_start + covered > file_.size()) {
    fail("{} is truncated: it has {} bytes, but its tensors end at byte {}", path.string(),
         file_.size(), data_start + covered);
  }
}

std::string SafetensorsFile::read_header() const {
  std::array<char, length_bytes> start{};
  file_.read_at(0, start.data(), start.size());
  if (std::string_view(start.data(), start.size()) == "version ") {
    fail("{} is a Git LFS pointer, not the weights; run 'git lfs pull'", path().string());
  }
  const auto length = std::bit_cast<std::uint64_t>(start);
  if (length > max_header_bytes) {
    fail("{} is not a safetensors file: it claims a header of {} bytes", path().string(), length);
  }
  if (length > file_.size() - length_bytes) {
    fail("{} is truncated: it ends inside its header, at byte {}", path().string(), file_.size());
  }
  std::string header(length, '\0');
  file_.read_at(length_bytes, header.data(), header.size());
  return header;
}

void SafetensorsFile::read(const StoredTensor& tensor, std::uint64_t first,
                           std::span<float> values) const {
  const std::uint64_t offset = tensor.offset + first * element_bytes(tensor.dtype);
  const auto to_single = [](auto index) { return static_cast<float>(index); };
  if (tensor.dtype == "F32") {
    file_.read_at(offset, values.data(), values.size_bytes());
  } else if (tensor.dtype == "BF16") {
    read_converted<kernels::Bf16>(file_, offset, values, kernels::to_float);
  } else if (tensor.dtype == "F8_E8M0") {
    read_converted<std::uint8_t>(file_, offset, values, [](std::uint8_t code) {
      return code == kernels::e8m0_nan ? NAN : kernels::e8m0_to_float(code);
    });
  } else if (tensor.dtype == "I64") {
    read_converted<std::int64_t>(file_, offset, values, to_single);
  } else if (tensor.dtype == "I32") {
    read_converted<std::int32_t>(file_, offset, values, to_single);
  } else {
    read_converted<std::uint16_t>(file_, offset, values, half_to_float);
  }
}

void SafetensorsFile::read(const StoredTensor& tensor, std::uint64_t first,
                           std::span<kernels::Bf16> values) const {
  if (tensor.dtype == "BF16") {
    file_.read_at(tensor.offset + first * sizeof(kernels::Bf16), values.data(),
                  values.size_bytes());
    return;
  }
  std::vector<float> floats(values.size());
  read(tensor, first, floats);
  std::ranges::transform(floats, values.begin(), kernels::to_bf16);
}

void SafetensorsFile::read(const StoredTensor& tensor, std::uint64_t first,
                           std::span<std::uint8_t> codes) const {
  file_.read_at(tensor.offset + first, codes.data(), codes.size());
}

}  // namespace infersweep::weights
