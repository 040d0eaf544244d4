#include "traces/trace_field.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::traces {

namespace dom = simdjson::dom;

TraceField::TraceField(std::optional<dom::element> value, std::string path)
    : value_(value && !value->is_null() ? value : std::nullopt), path_(std::move(path)) {}

TraceField TraceField::parse(std::string_view json, dom::parser& parser) {
  dom::element root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    fail("not a valid JSON object ({})", simdjson::error_message(error));
  }
  return {root, ""};
}

void TraceField::reject(std::string_view problem) const {
  fail("{} {}", printable(path_), problem);
}

void TraceField::expected(std::string_view what) const {
  if (!value_) {
    reject(fmt::format("is missing; it must be {}", what));
  }
  constexpr std::size_t longest_quotation = 40;
  reject(fmt::format("must be {}, not {}", what,
                     printable(simdjson::minify(*value_), longest_quotation)));
}

template <class Value>
Value TraceField::as(std::string_view what) const {
  Value value{};
  if (!value_ || value_->get(value) != simdjson::SUCCESS) {
    expected(what);
  }
  return value;
}

TraceField TraceField::operator[](std::string_view key) const {
  dom::element member;
  const bool exists = as<dom::object>("an object")[key].get(member) == simdjson::SUCCESS;
  return {exists ? std::optional(member) : std::nullopt,
          path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key)};
}

std::string_view TraceField::text() const {
  return as<std::string_view>("text");
}

double TraceField::number(double lowest, double highest) const {
  double value = 0;
  if (!value_ || value_->get(value) != simdjson::SUCCESS || value < lowest || value > highest) {
    expected(fmt::format("a number from {:g} to {:g}", lowest, highest));
  }
  return value;
}

int TraceField::whole(int lowest, int highest) const {
  double value = 0;
  if (!value_ || value_->get(value) != simdjson::SUCCESS || value < lowest || value > highest ||
      value != std::floor(value)) {
    expected(fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return static_cast<int>(value);
}

std::vector<TraceField> TraceField::items() const {
  std::vector<TraceField> fields;
  for (const dom::element item : as<dom::array>("a list")) {
    fields.push_back({item, fmt::format("{}[{}]", path_, fields.size())});
  }
  return fields;
}

std::vector<std::uint64_t> TraceField::ids() const {
  std::vector<std::uint64_t> ids;
  if (!value_) {
    return ids;
  }
  const auto list = as<dom::array>("a list");
  ids.reserve(list.size());
  for (const dom::element item : list) {
    if (item.is_int64()) {
      ids.push_back(static_cast<std::uint64_t>(item.get_int64().value_unsafe()));
    } else {
      const TraceField field(item, fmt::format("{}[{}]", path_, ids.size()));
      ids.push_back(field.as<std::uint64_t>("a whole number"));
    }
  }
  return ids;
}

void TraceField::allow_only(std::initializer_list<std::string_view> known) const {
  for (const dom::key_value_pair member : as<dom::object>("an object")) {
    if (!is_among(member.key, known)) {
      (*this)[member.key].reject("is not a known field" +
                                 suggestion(member.key, {known.begin(), known.end()}));
    }
  }
}

}  // namespace infersweep::traces
