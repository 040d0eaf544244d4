#include "jinja/payloads.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

/// About what the allocator and a shared pointer need for each object.
constexpr std::size_t object_bytes = 128;

/// Returns a key that is no string in a form in which 1, 1.0 and true are the same.
std::optional<long double> numeric_key(const Value& key) {
  if (key.is(Kind::none)) {
    return std::nullopt;
  }
  if (key.is_whole()) {
    return static_cast<long double>(key.whole());
  }
  if (!key.is(Kind::real) || std::isnan(key.number())) {
    fail("{} is not supported as a key", key.description());
  }
  return key.number();
}

}  // namespace

Text::Text(Budget* budget, std::string text, bool safe)
    : charge(budget, object_bytes + text.capacity()),
      bytes(std::move(text)),
      characters(length_in_characters(bytes)),
      is_safe(safe) {}

Sequence::Sequence(Budget* budget, Items all)
    : charge(budget, object_bytes + all.capacity() * sizeof(Value)), items(std::move(all)) {}

Dict::Dict(Budget* budget) : budget_(budget), charge_(budget, 2 * object_bytes) {}

std::optional<std::size_t> Dict::position_of(const Value& key) const {
  const auto look_up = [](const auto& index, const auto& sought) {
    const auto found = index.find(sought);
    return found == index.end() ? std::nullopt : std::optional(found->second);
  };
  return key.is(Kind::string) ? look_up(strings_, key.text()) : look_up(numbers_, numeric_key(key));
}

void Dict::set(const Value& key, Value value) {
  if (budget_ != nullptr && key.is(Kind::string)) {
    budget_->scan(4 * key.text().size());
  }
  if (const auto position = position_of(key)) {
    entries_[*position].second = std::move(value);
    return;
  }
  charge_.add(object_bytes);
  entries_.emplace_back(key, std::move(value));
  if (key.is(Kind::string)) {
    strings_[key.text()] = entries_.size() - 1;
  } else {
    numbers_[numeric_key(key)] = entries_.size() - 1;
  }
}

const Value* Dict::find(const Value& key) const {
  if (!key.is_defined()) {
    return nullptr;
  }
  const auto position = position_of(key);
  return position ? &entries_[*position].second : nullptr;
}

const Value* Dict::find(std::string_view key) const {
  const auto found = strings_.find(key);
  return found == strings_.end() ? nullptr : &entries_[found->second].second;
}

Loop::Loop(Budget& budget, Value items)
    : charge(&budget, 2 * object_bytes), source(std::move(items)) {}

bool Loop::reaches(std::size_t count) {
  const Items& items = source.items();
  while (accepted.size() < count && tried < items.size()) {
    const std::size_t position = tried++;
    if (!condition || condition(items[position])) {
      charge.add(sizeof(std::uint32_t));
      accepted.push_back(static_cast<std::uint32_t>(position));
    }
  }
  return accepted.size() >= count;
}

TextBuilder& TextBuilder::operator+=(std::string_view text) {
  budget_.allow_text(text_.size() + text.size());
  charge_.add(text.size());
  text_ += text;
  return *this;
}

void TextBuilder::repeat(std::string_view text, std::int64_t count) {
  if (text.empty() || count <= 0) {
    return;
  }
  budget_.allow_text(text.size() * std::min<std::int64_t>(count, INT32_MAX));
  for (; count > 0; --count) {
    *this += text;
  }
}

Value TextBuilder::finish(bool is_safe) {
  return {Kind::string, std::make_shared<Text>(&budget_, take(), is_safe)};
}

Value make_string(Budget& budget, std::string_view text, bool is_safe) {
  budget.allow_text(text.size());
  return {Kind::string, std::make_shared<Text>(&budget, std::string(text), is_safe)};
}

Value make_sequence(Budget& budget, Kind kind, Items items) {
  int depth = 0;
  for (const Value& item : items) {
    depth = std::max(depth, item.depth());
  }
  return {kind, std::make_shared<Sequence>(&budget, std::move(items)), depth + 1};
}

Value make_dict(std::shared_ptr<Dict> members) {
  int depth = 0;
  for (const auto& entry : members->entries()) {
    depth = std::max(depth, entry.second.depth());
  }
  return {Kind::dict, std::move(members), depth + 1};
}

Value make_function(Budget& budget, std::string_view name, const Value& object) {
  std::shared_ptr<Function> function(
      new Function{name, object, Budget::Charge(&budget, object_bytes)});
  return {Kind::function, std::move(function), object.depth() + 1};
}

Value make_undefined(Budget& budget, std::string reason) {
  return {Kind::undefined, std::make_shared<Text>(&budget, std::move(reason), false)};
}

}  // namespace infersweep::jinja
