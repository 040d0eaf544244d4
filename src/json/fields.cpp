#include "json/fields.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include <simdjson.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep {

namespace {

/// Tells most keys apart without reading them.
std::uint32_t tag_of(std::string_view key) {
  const auto letter = [&](std::size_t at) { return static_cast<unsigned char>(key[at]); };
  return key.empty() ? 0
                     : (key.size() << 24U) | (letter(0) << 16U) | (letter(key.size() / 2) << 8U) |
                           letter(key.size() - 1);
}

}  // namespace

struct Fields::Document {
  simdjson::dom::document tape;
  std::vector<simdjson::dom::element> values;  ///< One for each field.
  std::vector<std::uint32_t> tags;             ///< Likewise.
};

Fields::Fields(std::string_view json) : document_(std::make_unique<Document>()) {
  thread_local simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (const auto error =
          parser.parse_into_document(document_->tape, json.data(), json.size()).get(object)) {
    fail("not a valid JSON object ({})", simdjson::error_message(error));
  }
  fields_.reserve(object.size());
  document_->values.reserve(object.size());
  document_->tags.reserve(object.size());
  for (const auto [key, value] : object) {
    Field& field = fields_.emplace_back();
    field.key = key;
    if (value.get(field.number) == simdjson::SUCCESS) {
      field.kind = Kind::number;
    } else if (value.get(field.string) == simdjson::SUCCESS) {
      field.kind = Kind::string;
    } else if (bool truth = false; value.get(truth) == simdjson::SUCCESS) {
      field.kind = Kind::boolean;
      field.number = truth ? 1 : 0;
    } else if (!value.is_null()) {
      field.kind = value.is_array() ? Kind::array : Kind::object;
    }
    document_->tags.push_back(tag_of(key));
    document_->values.push_back(value);
  }
}

Fields::Fields(Fields&& other) noexcept = default;
Fields::~Fields() = default;

const Fields::Field* Fields::find(std::string_view key) const {
  // If a key is repeated, the last one counts, as for other readers.
  const std::uint32_t tag = tag_of(key);
  const std::vector<std::uint32_t>& tags = document_->tags;
  for (auto match = std::find(tags.rbegin(), tags.rend(), tag); match != tags.rend();
       match = std::find(match + 1, tags.rend(), tag)) {
    if (const Field& field = fields_[tags.rend() - match - 1]; field.key == key) {
      return field.kind == Kind::null ? nullptr : &field;
    }
  }
  return nullptr;
}

std::string Fields::json_of(const Field& field) const {
  return simdjson::minify(document_->values.at(&field - fields_.data()));
}

std::string Fields::object(std::string_view key) const {
  const Field* field = find(key);
  if (field != nullptr && field->kind != Kind::object) {
    expected(key, "an object");
  }
  return field == nullptr ? "" : json_of(*field);
}

std::string_view Fields::name(std::string_view key) const {
  const std::string_view text = text_or(key, "");
  if (trim(text).empty()) {
    expected(key, "a name");
  }
  return text;
}

std::string_view Fields::text_or(std::string_view key, std::string_view fallback) const {
  const Field* field = find(key);
  if (field != nullptr && field->kind != Kind::string) {
    expected(key, "text");
  }
  return field == nullptr || field->string.empty() ? fallback : field->string;
}

std::optional<double> Fields::amount(std::string_view key) const {
  const Field* field = find(key);
  if (field != nullptr && (field->kind != Kind::number || field->number < 0)) {
    expected(key, "a number that is not negative");
  }
  return field == nullptr ? std::nullopt : std::optional(field->number);
}

int Fields::whole(std::string_view key, int lowest) const {
  double number = NAN;
  if (const Field* field = find(key); field != nullptr && field->kind == Kind::number) {
    number = field->number;
  } else if (field != nullptr && field->kind == Kind::string) {
    number = parse_number(trim(field->string)).value_or(NAN);
  }
  if (!(number >= lowest && number <= INT_MAX && std::trunc(number) == number)) {
    expected(key, fmt::format("a whole number from {}", lowest));
  }
  return static_cast<int>(number);
}

int Fields::whole_or(std::string_view key, int fallback, int lowest) const {
  return has(key) ? whole(key, lowest) : fallback;
}

bool Fields::boolean_or(std::string_view key, bool fallback) const {
  const Field* field = find(key);
  if (field == nullptr) {
    return fallback;
  }
  if (field->kind == Kind::boolean) {
    return field->number != 0;
  }
  const std::string word = to_lower(field->string);
  if (word != "true" && word != "false") {
    expected(key, "true or false");
  }
  return word == "true";
}

void Fields::expected(std::string_view key, std::string_view what) const {
  const Field* field = find(key);
  if (field == nullptr) {
    fail("'{}' is missing; it must be {}", printable(key), what);
  }
  fail("'{}' must be {}, not {}", printable(key), what, printable(json_of(*field), 60));
}

void ObjectWriter::append_quoted(std::string_view text) {
  const auto needs_escape = [](unsigned char letter) {
    return letter < ' ' || letter == '"' || letter == '\\';
  };
  const auto plain =
      static_cast<std::size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
  members_.append(1, '"').append(text.substr(0, plain));
  for (const char letter : text.substr(plain)) {
    if (static_cast<unsigned char>(letter) < ' ') {
      members_ += fmt::format("\\u{:04x}", static_cast<int>(letter));
      continue;
    }
    if (letter == '"' || letter == '\\') {
      members_ += '\\';
    }
    members_ += letter;
  }
  members_ += '"';
}

void ObjectWriter::add_json(std::string_view key, std::string_view json) {
  constexpr std::size_t size_of_identity = 500;
  if (members_.empty()) {
    members_.reserve(size_of_identity);
  } else {
    members_ += ',';
  }
  append_quoted(key);
  members_ += ':';
  members_ += json;
}

void ObjectWriter::add_text(std::string_view key, std::string_view text) {
  add_json(key, "");
  append_quoted(text);
}

void ObjectWriter::add_whole(std::string_view key, std::int64_t number) {
  add_json(key, std::to_string(number));
}

void ObjectWriter::add_boolean(std::string_view key, bool value) {
  add_json(key, value ? "true" : "false");
}

}  // namespace infersweep
