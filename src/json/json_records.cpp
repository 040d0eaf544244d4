#include "json/json_records.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

/// The length of the object at the start of `text`, or 0 if it is never closed.
std::size_t object_size(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      if (letter == '\n') {
        return 0;
      }
      in_string = letter != '"';
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{') {
      ++depth;
    } else if (letter == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return 0;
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
  const bool is_array = trim(text_).starts_with('[');
  if (is_array && !trim(text_).ends_with(']')) {
    fail("{}: the array is not closed; the file may be truncated", name_);
  }
  // Files that were joined have byte-order marks in the middle.
  const std::string_view separators = is_array ? " \t\r\n,[]" : " \t\r\n\xEF\xBB\xBF";
  int line = 1;
  for (std::string_view rest = text_; !rest.empty();) {
    std::size_t size = 1;
    if (rest.front() == '{') {
      size = object_size(rest);
      if (size == 0) {
        fail("{}:{}: this JSON object is not closed", name_, line);
      }
      records_.push_back({text_.size() - rest.size(), size, line});
    } else if (separators.find(rest.front()) == std::string_view::npos) {
      fail("{}:{}: expected a JSON object, not '{}'", name_, line,
           printable(trim(rest.substr(0, std::min<std::size_t>(rest.find('\n'), 400))), 60));
    }
    line += static_cast<int>(std::ranges::count(rest.substr(0, size), '\n'));
    rest.remove_prefix(size);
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
  for (const Extent& record : records_) {
    hash =
        random_bits(hash, stable_hash(std::string_view(text_).substr(record.start, record.size)));
  }
  return hash;
}

}  // namespace infersweep
