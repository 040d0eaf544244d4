#include "json/json_records.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

std::string read_whole(const fs::path& path) {
  try {
    return decode_text_file(read_file(path, JsonRecords::max_bytes));
  } catch (const std::bad_alloc&) {
    fail("{} does not fit in the memory that this process may use", path.string());
  }
}

}  // namespace

JsonRecords::JsonRecords(const fs::path& path) : name_(path.string()), text_(read_whole(path)) {
  records_ = trim(text_).empty() ? records_ : find_json_objects(text_, name_);
  if (records_.empty()) {
    fail("{} holds no JSON object", name_);
  }
}

std::string_view JsonRecords::text_at(std::size_t index) const {
  const JsonExtent& record = records_.at(index);
  return std::string_view(text_).substr(record.start, record.size);
}

JsonField JsonRecords::at(std::size_t index) const {
  return JsonField::parse(text_at(index), fmt::format("{}:{}", name_, records_.at(index).line));
}

std::uint64_t JsonRecords::fingerprint() const {
  std::uint64_t hash = 0;
  for (const JsonExtent& record : records_) {
    hash =
        random_bits(hash, stable_hash(std::string_view(text_).substr(record.start, record.size)));
  }
  return hash;
}

}  // namespace infersweep
