#include "json/json_files.hpp"

#include <algorithm>
#include <ranges>

#include <simdjson.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

/// Returns the object with no white space, and with null for each of Python's constants.
std::string strict_json_of(const ScannedObject& object) {
  std::string text(object.text);
  for (const std::size_t end : std::views::reverse(object.constant_ends)) {
    const std::size_t start = text.find_last_not_of("-NaInfity", end - 1) + 1;
    text.replace(start, end - start, "null");
  }
  std::string compact(text.size(), ' ');
  std::size_t size = 0;
  std::ignore = simdjson::minify(text.data(), text.size(), compact.data(), size);
  compact.resize(size);
  return compact;
}

std::string read_whole(const fs::path& path) {
  try {
    return decode_text_file(read_file(path, JsonRecords::max_bytes));
  } catch (const std::bad_alloc&) {
    fail("{} does not fit in the memory that this process may use", path.string());
  }
}

}  // namespace

JsonRecords::JsonRecords(const fs::path& path) : name_(path.string()), text_(read_whole(path)) {
  if (!trim(text_).empty()) {
    std::string_view rest = text_;
    const auto next_piece = [&] {
      const std::string_view piece = rest.substr(0, mebibyte);
      rest.remove_prefix(piece.size());
      return piece;
    };
    scan_json_objects(next_piece, name_, [&](const ScannedObject& object) {
      records_.push_back({object.offset, object.text.size(), object.line});
    });
  }
  if (records_.empty()) {
    fail("{} holds no JSON object", name_);
  }
}

std::string_view JsonRecords::text_at(std::size_t index) const {
  const Extent& record = records_.at(index);
  return std::string_view(text_).substr(record.start, record.size);
}

JsonField JsonRecords::at(std::size_t index) const {
  return JsonField::parse(text_at(index), fmt::format("{}:{}", name_, records_.at(index).line));
}

std::uint64_t JsonRecords::fingerprint() const {
  std::uint64_t hash = 0;
  for (std::size_t index = 0; index < size(); ++index) {
    hash = random_bits(hash, stable_hash(text_at(index)));
  }
  return hash;
}

void for_each_json_object(const fs::path& path, const std::string& name,
                          const std::function<void(std::string_view)>& visit,
                          std::size_t max_object_bytes) {
  const File file(path, File::Mode::read);
  std::uint64_t offset = 0;
  std::uint64_t left = file.size();
  std::string piece;
  const auto next_piece = [&]() -> std::string_view {
    piece.resize(std::min<std::uint64_t>(left, mebibyte));
    file.read_at(offset, piece.data(), piece.size());
    left -= piece.size();
    if (std::exchange(offset, offset + piece.size()) == 0) {
      if (piece.starts_with("PK") || piece.starts_with("\x1f\x8b")) {
        fail("the file is compressed; unpack it first");
      }
      if (is_utf16(piece)) {
        piece = read_json_text(path);
        left = 0;
      }
    }
    return piece;
  };
  scan_json_objects(
      next_piece, name, [&](const ScannedObject& object) { visit(strict_json_of(object)); },
      max_object_bytes);
}

}  // namespace infersweep
