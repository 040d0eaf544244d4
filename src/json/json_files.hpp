#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"
#include "json/object_scanner.hpp"

namespace infersweep {

/// Calls `visit` with each object of a JSON file of any size: one object, arrays of them, or
/// JSON Lines. The text has no white space, and null for Python's NaN and Infinity. An Error, from
/// here or from `visit`, begins with "`name`:LINE: ".
void for_each_json_object(const std::filesystem::path& path, const std::string& name,
                          const std::function<void(std::string_view)>& visit,
                          std::size_t max_object_bytes = usual_object_bytes);

/// A file of JSON objects: one after another, as in JSON Lines, or in one array. Each is parsed
/// only when it is asked for, since such files run to hundreds of megabytes.
class JsonRecords {
 public:
  static constexpr std::size_t max_bytes = std::size_t{2} << 30U;

  /// Throws if the file holds no object, or anything else between them.
  explicit JsonRecords(const std::filesystem::path& path);

  [[nodiscard]] std::size_t size() const { return records_.size(); }

  /// Parses one object, whose error messages name the file and the line.
  [[nodiscard]] JsonField at(std::size_t index) const;

  /// Returns the object as it is written, with its keys in their order.
  [[nodiscard]] std::string_view text_at(std::size_t index) const;

  /// Returns a hash that changes with the file's contents.
  [[nodiscard]] std::uint64_t fingerprint() const;

 private:
  struct Extent {
    std::size_t start = 0;
    std::size_t size = 0;
    int line = 0;
  };

  std::string name_;
  std::string text_;
  std::vector<Extent> records_;
};

}  // namespace infersweep
