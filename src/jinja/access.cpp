#include "jinja/access.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/builtins.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

Value missing_attribute(Budget& budget, const Value& object, std::string_view name) {
  return make_undefined(
      budget, fmt::format("{} has no attribute '{}'", object.description(), utf8_prefix(name, 80)));
}

bool is_indexable(const Value& value) {
  return value.is(Kind::string) || (value.kind() >= Kind::list && value.kind() <= Kind::range);
}

std::optional<Value> loop_attribute(Loop& loop, std::string_view name) {
  const auto index = static_cast<std::int64_t>(loop.index);
  if (name == "index" || name == "index0") {
    return Value::integer(name == "index" ? index + 1 : index);
  }
  if (name == "first" || name == "last") {
    return Value::boolean(name == "first" ? index == 0 : !loop.reaches(index + 2));
  }
  if (name == "depth" || name == "depth0") {
    return Value::integer(name == "depth" ? 1 : 0);
  }
  if (is_among(name, {"length", "revindex", "revindex0"})) {
    loop.reaches(SIZE_MAX);
    const std::int64_t behind = name == "length" ? 0 : name == "revindex" ? index : index + 1;
    return Value::integer(std::ssize(loop.accepted) - behind);
  }
  if (name == "previtem" && index > 0) {
    return loop.source.items()[loop.accepted[index - 1]];
  }
  if (name == "nextitem" && loop.reaches(index + 2)) {
    return loop.source.items()[loop.accepted[index + 1]];
  }
  return std::nullopt;
}

/// Returns what Python's getattr would find.
std::optional<Value> own_attribute(Budget& budget, const Value& object, std::string_view name) {
  if ((object.is(Kind::dict) &&
       is_among(name, {"clear", "pop", "popitem", "setdefault", "update"})) ||
      (object.is(Kind::list) && is_among(name, {"append", "clear", "extend", "insert", "pop",
                                                "remove", "reverse", "sort"}))) {
    return make_undefined(
        budget, fmt::format("a template may not change {} with '{}'", object.description(), name));
  }
  if (const std::string_view method = find_method_name(object.kind(), name); !method.empty()) {
    return make_function(budget, method, object);
  }
  if (object.is(Kind::loop)) {
    return loop_attribute(object.as<Loop>(), name);
  }
  const Value* member = object.is(Kind::name_space) ? object.as<Dict>().find(name) : nullptr;
  return member == nullptr ? std::nullopt : std::optional(*member);
}

/// Returns `count` characters of a string from the one at `first`.
Value substring(Budget& budget, const Text& text, std::size_t first, std::size_t count) {
  std::string_view bytes = text.bytes;
  if (text.characters == bytes.size()) {
    return make_string(budget, bytes.substr(first, count), text.is_safe);
  }
  budget.step((first + count) / 8);
  bytes.remove_prefix(offset_of_character(bytes, first));
  return make_string(budget, bytes.substr(0, offset_of_character(bytes, count)), text.is_safe);
}

Value characters_of(Budget& budget, const Text& text) {
  budget.allow_items(text.characters);
  Items characters;
  characters.reserve(text.characters);
  for (std::string_view rest = text.bytes; !rest.empty();) {
    characters.push_back(make_string(budget, first_character(rest)));
    rest.remove_prefix(characters.back().text().size());
  }
  return make_sequence(budget, Kind::list, std::move(characters));
}

}  // namespace

void require_defined(const Value& value) {
  if (!value.is_defined()) {
    value.expected("a value");
  }
}

const Value* find_member(Budget& budget, const Dict& members, const Value& key) {
  budget.scan(key.is(Kind::string) ? 4 * key.text().size() : 0);
  return members.find(key);
}

Value get_attribute(Budget& budget, const Value& object, std::string_view name) {
  require_defined(object);
  budget.scan(name.size());
  if (auto attribute = own_attribute(budget, object, name)) {
    return std::move(*attribute);
  }
  const Value* member = object.is(Kind::dict) ? object.members().find(name) : nullptr;
  return member != nullptr ? *member : missing_attribute(budget, object, name);
}

Value get_item(Budget& budget, const Value& object, const Value& key) {
  require_defined(object);
  if (object.is(Kind::dict) && key.kind() <= Kind::string) {
    if (const Value* member = find_member(budget, object.members(), key)) {
      return *member;
    }
  } else if (is_indexable(object) && key.is_whole()) {
    const auto size = static_cast<std::int64_t>(length_of(object));
    const std::int64_t index = key.whole() < 0 ? key.whole() + size : key.whole();
    if (index >= 0 && index < size) {
      return object.has_items() ? object.items()[index]
                                : substring(budget, object.as<Text>(), index, 1);
    }
  }
  if (key.is(Kind::string)) {
    return get_attribute(budget, object, key.text());
  }
  return make_undefined(
      budget, fmt::format("{} has no item {}", object.description(),
                          key.is_whole() ? std::to_string(key.whole()) : "with that key"));
}

Value get_slice(Budget& budget, const Value& object, const Value& start, const Value& stop,
                const Value& step) {
  if (!is_indexable(object)) {
    object.expected("a list or a string to slice");
  }
  const auto size = static_cast<std::int64_t>(length_of(object));
  const std::int64_t stride =
      step.is(Kind::none) ? 1 : std::clamp(step.whole(), -size - 1, size + 1);
  if (stride == 0) {
    fail("a slice's step must not be zero");
  }
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const auto place = [&](const Value& bound, bool is_high) {
    if (bound.is(Kind::none)) {
      return is_high ? size + lowest : lowest;
    }
    return std::clamp(bound.whole() + (bound.whole() < 0 ? size : 0), lowest, size + lowest);
  };
  const std::int64_t first = place(start, stride < 0);
  const std::int64_t end = place(stop, stride > 0);
  if (object.is(Kind::string) && stride == 1) {
    return substring(budget, object.as<Text>(), first, std::max(end, first) - first);
  }
  const Value all = iterate(budget, object);
  Items chosen;
  for (std::int64_t index = first; stride > 0 ? index < end : index > end; index += stride) {
    chosen.push_back(all.items()[index]);
  }
  if (object.has_items()) {
    return make_sequence(budget, object.kind(), std::move(chosen));
  }
  TextBuilder text(budget);
  for (const Value& character : chosen) {
    text += character.text();
  }
  return text.finish(object.as<Text>().is_safe);
}

std::size_t length_of(const Value& value) {
  if (value.is(Kind::string)) {
    return value.as<Text>().characters;
  }
  if (value.is(Kind::dict)) {
    return value.members().entries().size();
  }
  if (value.has_items() && !value.is(Kind::generator)) {
    return value.items().size();
  }
  if (value.is_defined()) {
    fail("{} has no length", value.description());
  }
  return 0;
}

Value iterate(Budget& budget, const Value& value) {
  if (value.is(Kind::string)) {
    return characters_of(budget, value.as<Text>());
  }
  Items items;
  if (value.is(Kind::generator)) {
    auto& generator = value.as<Sequence>();
    items.assign(generator.items.begin() + static_cast<std::ptrdiff_t>(generator.consumed),
                 generator.items.end());
    generator.consumed = generator.items.size();
  } else if (value.has_items()) {
    return value;
  } else if (value.is(Kind::dict)) {
    for (const auto& entry : value.members().entries()) {
      items.push_back(entry.first);
    }
  } else if (value.is_defined()) {
    fail("cannot loop over {}", value.description());
  }
  return make_sequence(budget, Kind::list, std::move(items));
}

Items pairs_of(Budget& budget, const Dict& members) {
  Items pairs;
  for (const auto& [key, value] : members.entries()) {
    pairs.push_back(make_sequence(budget, Kind::tuple, {key, value}));
  }
  return pairs;
}

}  // namespace infersweep::jinja
