#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"
#include "json/json_objects.hpp"

namespace infersweep {

/// A file of JSON objects: one after another, as in JSON Lines, or in one array. Each is parsed
/// only when it is asked for, since such files run to hundreds of megabytes.
class JsonRecords {
 public:
  static constexpr std::size_t max_bytes = std::size_t{2} << 30U;

  /// Throws if the file holds no object, or anything else between them.
  explicit JsonRecords(const std::filesystem::path& path);

  [[nodiscard]] std::size_t size() const { return records_.size(); }

  /// Its messages name the file and the line.
  [[nodiscard]] JsonField at(std::size_t index) const;

  /// The object as it is written, with its keys in their order.
  [[nodiscard]] std::string_view text_at(std::size_t index) const;

  /// Changes with the file's contents.
  [[nodiscard]] std::uint64_t fingerprint() const;

 private:
  std::string name_;
  std::string text_;
  std::vector<JsonExtent> records_;
};

}  // namespace infersweep
