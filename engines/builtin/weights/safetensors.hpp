#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/bf16.hpp"
#include "platform/files.hpp"

namespace infersweep::weights {

struct StoredTensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::uint64_t offset = 0;  ///< It counts from the start of the file.
};

/// One .safetensors file. Opening checks that every tensor lies within it.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const fs::path& path);

  [[nodiscard]] const fs::path& path() const { return file_.path(); }
  [[nodiscard]] const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }

  /// Converts the elements from `first` on. The tensor must be BF16, F16 or F32.
  void read(const StoredTensor& tensor, std::uint64_t first, std::span<float> values) const;
  void read(const StoredTensor& tensor, std::uint64_t first, std::span<kernels::Bf16> values) const;

  /// Reads a tensor whose elements are one byte each.
  void read(const StoredTensor& tensor, std::uint64_t first, std::span<std::uint8_t> codes) const;

 private:
  [[nodiscard]] std::string read_header() const;

  File file_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace infersweep::weights
