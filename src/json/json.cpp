#include "json/json.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json_values.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

template <class Value>
Value parse_checked(std::string_view text, std::string_view source) {
  // The library parses any depth, but copies and prints by recursion.
  const auto opens = [](char letter) { return letter == '[' || letter == '{'; };
  if (std::ranges::count_if(text, opens) > JsonField::max_depth &&
      nests_deeper_than<nlohmann::json>(JsonField::max_depth, text,
                                        nlohmann::json::input_format_t::json)) {
    fail("{} nests more than {} levels deep", source, JsonField::max_depth);
  }
  try {
    return Value::parse(text);
  } catch (const nlohmann::json::exception& error) {
    std::string_view detail = error.what();
    detail.remove_prefix(detail.find("] ") + 2);  // Drops "[json.exception.parse_error.101] ".
    fail("{} is not valid JSON: {}", source, printable(detail));
  }
}

}  // namespace

std::string read_json_text(const std::filesystem::path& path) {
  return decode_text_file(read_file(path, 256 * mebibyte));
}

Json parse_in_order(std::string_view text, std::string_view source) {
  return parse_checked<Json>(text, source);
}

struct JsonField::Document {
  std::string source;
  std::string text;
  nlohmann::json root;
};

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json from_text(std::string_view text) {
  return Json::parse(text);
}

void JsonArrayText::add(const Json& item) {
  text_.append(text_.empty() ? "[\n  " : ",\n  ");
  text_.append(replace_all(to_text(item, 2), "\n", "\n  "));
}

std::string JsonArrayText::finish() {
  text_.append(text_.empty() ? "[]\n" : "\n]\n");
  return std::move(text_);
}

JsonField::JsonField(std::shared_ptr<const Document> document, const nlohmann::json* value,
                     std::string path)
    : document_(std::move(document)), value_(value), path_(std::move(path)) {}

JsonField JsonField::parse(std::string_view text, std::string source) {
  auto root = parse_checked<nlohmann::json>(text, source);
  const auto document =
      std::make_shared<Document>(Document{std::move(source), std::string(text), std::move(root)});
  return {document, &document->root, ""};
}

JsonField JsonField::load(const std::filesystem::path& path) {
  return parse(read_json_text(path), path.string());
}

bool JsonField::present() const {
  return value_ != nullptr && !value_->is_null();
}

bool JsonField::is_string() const {
  return present() && value_->is_string();
}

bool JsonField::is_array() const {
  return present() && value_->is_array();
}

bool JsonField::is_object() const {
  return present() && value_->is_object();
}

JsonField JsonField::operator[](std::string_view key) const {
  const std::string name(key);
  const nlohmann::json* member = nullptr;
  if (present()) {
    if (!is_object()) {
      expected("an object");
    }
    const auto found = value_->find(name);
    member = found == value_->end() ? nullptr : &*found;
  }
  return {document_, member, path_.empty() ? name : path_ + "." + name};
}

JsonField JsonField::or_else(const JsonField& other) const {
  return present() ? *this : other;
}

bool JsonField::boolean() const {
  if (!present() || !value_->is_boolean()) {
    expected("true or false");
  }
  return value_->get<bool>();
}

std::int64_t JsonField::integer(std::int64_t lowest, std::int64_t highest) const {
  if (present() && value_->is_number()) {
    // Some writers print whole numbers as 8192.0. Past 2^63 the conversion would wrap.
    const auto real = value_->get<double>();
    const bool fits = value_->is_number_unsigned()
                          ? value_->get<std::uint64_t>() <= std::numeric_limits<std::int64_t>::max()
                          : std::trunc(real) == real && real >= -0x1p63 && real < 0x1p63;
    const std::int64_t whole = fits ? value_->get<std::int64_t>() : 0;
    if (fits && whole >= lowest && whole <= highest) {
      return whole;
    }
  }
  expected(fmt::format("a whole number from {} to {}", lowest, highest));
}

int JsonField::int32(int lowest, int highest) const {
  return static_cast<int>(integer(lowest, highest));
}

double JsonField::number(double lowest, double highest) const {
  if (present() && value_->is_number()) {
    const auto real = value_->get<double>();
    if (real >= lowest && real <= highest) {
      return real;
    }
  }
  expected(fmt::format("a number from {} to {}", lowest, highest));
}

const std::string& JsonField::string() const {
  if (!is_string()) {
    expected("a string");
  }
  return value_->get_ref<const std::string&>();
}

bool JsonField::boolean_or(bool fallback) const {
  return present() ? boolean() : fallback;
}

int JsonField::int32_or(int fallback, int lowest, int highest) const {
  return present() ? int32(lowest, highest) : fallback;
}

double JsonField::number_or(double fallback, double lowest, double highest) const {
  return present() ? number(lowest, highest) : fallback;
}

std::string JsonField::string_or(std::string_view fallback) const {
  return present() ? string() : std::string(fallback);
}

std::size_t JsonField::size() const {
  if (present() && !is_array()) {
    expected("an array");
  }
  return present() ? value_->size() : 0;
}

JsonField JsonField::at(std::size_t index) const {
  const nlohmann::json* item = index < size() ? &(*value_)[index] : nullptr;
  return {document_, item, fmt::format("{}[{}]", path_, index)};
}

std::vector<JsonField> JsonField::items() const {
  std::vector<JsonField> fields;
  fields.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    fields.push_back(at(index));
  }
  return fields;
}

std::vector<int> JsonField::integers(int lowest, int highest) const {
  std::vector<int> values(size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = at(index).int32(lowest, highest);
  }
  return values;
}

std::vector<std::string> JsonField::keys() const {
  std::vector<std::string> names;
  if (!present()) {
    return names;
  }
  if (!is_object()) {
    expected("an object");
  }
  names.reserve(value_->size());
  for (const auto& member : value_->items()) {
    names.push_back(member.key());
  }
  return names;
}

std::string JsonField::text() const {
  return present() ? value_->dump() : "null";
}

std::string_view JsonField::document_text() const {
  return document_->text;
}

std::string JsonField::plain() const {
  return is_string() || !present() ? string_or("") : text();
}

std::vector<std::string> JsonField::plain_items() const {
  std::vector<std::string> texts;
  for (const JsonField& item : is_array() ? items() : std::vector{*this}) {
    if (item.present()) {
      texts.push_back(item.plain());
    }
  }
  return texts;
}

std::string JsonField::describe(std::string_view problem) const {
  if (path_.empty()) {
    return fmt::format("{} {}", document_->source, problem);
  }
  return fmt::format("{}: {} {}", document_->source, printable(path_), problem);
}

void JsonField::reject(std::string_view problem) const {
  throw Error(describe(problem));
}

void JsonField::expected(std::string_view what) const {
  if (!present()) {
    reject(fmt::format("is missing; it must be {}", what));
  }
  reject(fmt::format("must be {}, not {}", what, printable(text(), 60)));
}

}  // namespace infersweep
