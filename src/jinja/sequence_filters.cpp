#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/access.hpp"
#include "jinja/builtins.hpp"
#include "jinja/operators.hpp"
#include "jinja/unicode.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

/// Returns a copy of the items that a filter is applied to.
Items input_items(const Call& call) {
  const Value all = iterate(call.budget(), call.input);
  call.budget().step(all.items().size());
  return all.items();
}

/// Follows a path such as "function.name" or "0" into an item. A path of none gives the item.
Value follow_path(Budget& budget, Value item, const Value& path,
                  const Value& fallback = Value::none()) {
  const auto descend = [&](const Value& key) {
    item = get_item(budget, item, key);
    item = item.is_defined() || fallback.is(Kind::none) ? item : fallback;
  };
  if (path.is(Kind::string)) {
    budget.step(path.text().size());
    for (const std::string_view part : split(path.text(), '.')) {
      const auto index = part.starts_with('-') ? std::nullopt : parse_integer(part);
      descend(index ? Value::integer(*index) : make_string(budget, part));
    }
  } else if (!path.is(Kind::none)) {
    descend(path);
  }
  return item;
}

/// Returns what an item is ordered or told apart by.
Value key_of(Budget& budget, const Value& item, const Value& path, const Value& minds_case) {
  Value key = follow_path(budget, item, path);
  if (!key.is(Kind::string) || minds_case.is_true()) {
    return key;
  }
  budget.step(key.text().size());
  return make_string(budget, change_case(key.text(), Case::lower));
}

Value sorted_list(Budget& budget, const Items& items, bool is_reversed,
                  const std::function<Value(const Value&)>& key) {
  // A tree stays sound even if the order is not a strict one, as with NaN.
  const auto goes_before = [&](const Value& left, const Value& right) {
    budget.step(2);
    return compare(budget, is_reversed ? ">" : "<", left, right);
  };
  budget.allow_items(4 * items.size());
  std::multimap<Value, Value, decltype(goes_before)> ordered(goes_before);
  for (const Value& item : items) {
    ordered.emplace(key(item), item);
  }
  Items sorted;
  for (const auto& entry : ordered) {
    sorted.push_back(entry.second);
  }
  return make_sequence(budget, Kind::list, std::move(sorted));
}

Value sort_filter(const Call& call) {
  const auto arguments = call.bind(0, "reverse", "case_sensitive", "attribute");
  Budget& budget = call.budget();
  Items paths = {arguments[2]};
  if (arguments[2].is(Kind::string)) {
    paths = string_methods()
                .at("split")({call.runtime, "split", arguments[2], {make_string(budget, ",")}})
                .items();
  }
  return sorted_list(budget, input_items(call), arguments[0].is_true(), [&](const Value& item) {
    Items keys;
    for (const Value& path : paths) {
      keys.push_back(key_of(budget, item, path, arguments[1]));
    }
    return make_sequence(budget, Kind::list, std::move(keys));
  });
}

Value dictsort_filter(const Call& call) {
  const auto arguments = call.bind(0, "case_sensitive", "by", "reverse");
  const std::string_view by =
      arguments[1].is(Kind::none) ? std::string_view("key") : arguments[1].text();
  if (!is_among(by, {"key", "value"})) {
    fail("'dictsort' sorts by 'key' or 'value'");
  }
  Budget& budget = call.budget();
  return sorted_list(budget, pairs_of(budget, call.input.members()), arguments[2].is_true(),
                     [&](const Value& pair) {
                       return key_of(budget, pair, Value::integer(by == "key" ? 0 : 1),
                                     arguments[0]);
                     });
}

Value extreme_filter(const Call& call) {
  const auto [minds_case, path] = call.bind(0, "case_sensitive", "attribute");
  Budget& budget = call.budget();
  Value best = make_undefined(budget, fmt::format("an empty list has no {}", call.name));
  std::optional<Value> best_key;
  for (const Value& item : input_items(call)) {
    const Value key = key_of(budget, item, path, minds_case);
    if (!best_key || compare(budget, call.name == "min" ? "<" : ">", key, *best_key)) {
      best = item;
      best_key = key;
    }
  }
  return best;
}

Value unique_filter(const Call& call) {
  const auto [minds_case, path] = call.bind(0, "case_sensitive", "attribute");
  Budget& budget = call.budget();
  Dict seen(&budget);
  bool has_seen_undefined = false;
  Items kept;
  for (const Value& item : input_items(call)) {
    const Value key = key_of(budget, item, path, minds_case);
    if (key.is_defined() && find_member(budget, seen, key) == nullptr) {
      seen.set(key, {});
      kept.push_back(item);
    } else if (!key.is_defined() && !std::exchange(has_seen_undefined, true)) {
      kept.push_back(item);
    }
  }
  return make_sequence(budget, Kind::generator, std::move(kept));
}

Value sum_filter(const Call& call) {
  const auto [path, start] = call.bind(0, "attribute", "start");
  if (start.is(Kind::string)) {
    fail("'sum' cannot add strings");
  }
  Value sum = start.is(Kind::none) ? Value::integer(0) : start;
  for (const Value& item : input_items(call)) {
    sum = apply_operator(call.budget(), "+", sum, follow_path(call.budget(), item, path));
  }
  return sum;
}

Value join_filter(const Call& call) {
  const auto [given, path] = call.bind(0, "d", "attribute");
  Budget& budget = call.budget();
  const Value between = text_of(budget, call.has(0, "d") ? given : Value());
  TextBuilder out(budget);
  std::string_view separator;
  for (const Value& item : input_items(call)) {
    write_text(out += std::exchange(separator, between.text()), follow_path(budget, item, path));
  }
  return out.finish();
}

/// Returns the call of the filter or test that the argument at `position` names, with all the
/// arguments after that one.
Call inner_call(const Call& call, std::size_t position) {
  const auto rest = call.positional.begin() + static_cast<std::ptrdiff_t>(position) + 1;
  return {call.runtime,
          call.positional[position].text(),
          {},
          {rest, call.positional.end()},
          call.named};
}

Value map_filter(const Call& call) {
  Budget& budget = call.budget();
  const Budget::Level level(budget);  // It can be told to apply itself.
  Items items = call.input.is_true() ? input_items(call) : Items();
  for (Value& item : items) {
    budget.step(call.positional.size() + call.named.size());
    if (call.positional.empty()) {
      const auto [path, fallback] = call.bind(1, "attribute", "default");
      item = follow_path(budget, item, path, fallback);
    } else {
      Call inner = inner_call(call, 0);
      inner.input = item;
      item = find_filter(inner.name)(inner);
    }
  }
  return make_sequence(budget, Kind::generator, std::move(items));
}

Value select_filter(const Call& call) {
  Budget& budget = call.budget();
  const std::size_t paths = call.name.ends_with("attr") ? 1 : 0;
  if (call.positional.size() < paths) {
    fail("'{}' needs the name of an attribute", call.name);
  }
  Items items = call.input.is_true() ? input_items(call) : Items();
  std::erase_if(items, [&](const Value& item) {
    budget.step(call.positional.size() + call.named.size());
    const Value tested = paths == 0 ? item : follow_path(budget, item, call.positional[0]);
    bool passes = tested.is_true();
    if (call.positional.size() > paths) {
      Call inner = inner_call(call, paths);
      inner.input = tested;
      passes = find_test(inner.name)(inner);
    }
    return passes == call.name.starts_with("reject");
  });
  return make_sequence(budget, Kind::generator, std::move(items));
}

Value length_filter(const Call& call) {
  call.take_no_arguments();
  return Value::integer(static_cast<std::int64_t>(length_of(call.input)));
}

Value list_filter(const Call& call) {
  call.take_no_arguments();
  return make_sequence(call.budget(), Kind::list, input_items(call));
}

Value items_filter(const Call& call) {
  call.take_no_arguments();
  Items pairs = call.input.is_defined() ? pairs_of(call.budget(), call.input.members()) : Items();
  return make_sequence(call.budget(), Kind::generator, std::move(pairs));
}

Value end_filter(const Call& call) {
  call.take_no_arguments();
  const bool is_first = call.name == "first";
  if (!call.input.is(Kind::generator)) {
    if (const Value all = iterate(call.budget(), call.input); all.is_true()) {
      return is_first ? all.items().front() : all.items().back();
    }
  } else if (!is_first) {
    fail("a generator has no last item");
  } else if (auto& source = call.input.as<Sequence>(); source.consumed < source.items.size()) {
    return source.items[source.consumed++];
  }
  return make_undefined(call.budget(), fmt::format("an empty list has no {} item", call.name));
}

Value reverse_filter(const Call& call) {
  call.take_no_arguments();
  if (call.input.is(Kind::string)) {
    return get_slice(call.budget(), call.input, Value::none(), Value::none(), Value::integer(-1));
  }
  Items items = input_items(call);
  std::ranges::reverse(items);
  const Kind kind = call.input.is(Kind::generator) ? Kind::list : Kind::generator;
  return make_sequence(call.budget(), kind, std::move(items));
}

}  // namespace

const Builtins& sequence_filters() {
  static const Builtins filters = {
      {"length", length_filter},    {"count", length_filter},      {"list", list_filter},
      {"items", items_filter},      {"first", end_filter},         {"last", end_filter},
      {"join", join_filter},        {"reverse", reverse_filter},   {"sum", sum_filter},
      {"sort", sort_filter},        {"dictsort", dictsort_filter}, {"unique", unique_filter},
      {"min", extreme_filter},      {"max", extreme_filter},       {"map", map_filter},
      {"select", select_filter},    {"reject", select_filter},     {"selectattr", select_filter},
      {"rejectattr", select_filter}};
  return filters;
}

}  // namespace infersweep::jinja
