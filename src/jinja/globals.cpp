// Jinja's global functions, and those that `transformers` adds.

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/access.hpp"
#include "jinja/builtins.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

Value make_range(const Call& call) {
  constexpr std::size_t most_items = 100'000;  // Jinja's sandbox has the same limit.
  const auto [first, second, third] = call.bind(1, "", "", "");
  const bool has_start = call.positional.size() > 1;
  const std::int64_t stop = (has_start ? second : first).whole();
  const std::int64_t step = call.positional.size() > 2 ? third.whole() : 1;
  if (step == 0) {
    fail("a range's step must not be zero");
  }
  Items items;
  for (std::int64_t at = has_start ? first.whole() : 0; step > 0 ? at < stop : at > stop;) {
    if (items.size() == most_items) {
      fail("a range may have at most {} items", most_items);
    }
    items.push_back(Value::integer(at));
    if (__builtin_add_overflow(at, step, &at)) {
      break;
    }
  }
  return make_sequence(call.budget(), Kind::range, std::move(items));
}

/// Fills a dictionary from the arguments of Python's `dict`.
void fill_members(const Call& call, Dict& members) {
  Budget& budget = call.budget();
  if (call.positional.size() > 1) {
    fail("'{}' takes at most one argument without a name", call.name);
  }
  for (const Value& source : call.positional) {
    require_defined(source);
    const Value pairs = source.is(Kind::dict)
                            ? make_sequence(budget, Kind::list, pairs_of(budget, source.members()))
                            : iterate(budget, source);
    for (const Value& item : pairs.items()) {
      const Value pair = iterate(budget, item);
      if (pair.items().size() != 2) {
        fail("'{}' needs pairs of a key and a value", call.name);
      }
      members.set(pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [name, value] : call.named) {
    members.set(make_string(budget, name), value);
  }
}

Value new_dict(const Call& call) {
  auto members = std::make_shared<Dict>(&call.budget());
  fill_members(call, *members);
  return make_dict(std::move(members));
}

Value new_namespace(const Call& call) {
  Dict& members = call.runtime.namespaces.emplace_back(&call.budget());
  fill_members(call, members);
  for (const auto& entry : members.entries()) {
    if (entry.first.is(Kind::string) && entry.first.text().starts_with('_')) {
      fail("the names in a namespace may not start with '_'");
    }
  }
  return {Kind::name_space, std::shared_ptr<void>(std::shared_ptr<void>(), &members)};
}

Value raise_exception(const Call& call) {
  throw Error(printable(text_of(call.budget(), call.bind(1, "message")[0]).text(), 1000));
}

/// As in Python, the time has no zone.
Value strftime_now(const Call& call) {
  const Value pattern = call.bind(1, "format")[0];
  TextBuilder out(call.budget());
  std::string_view rest = pattern.text();
  for (auto at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
    out += rest.substr(0, at);
    const std::string code(rest.substr(at, rest.substr(at).starts_with("%-") ? 3 : 2));
    rest.remove_prefix(at + code.size());
    if (code.size() < 2 || !contains("aAbBcCdDeFGhHIjklmMnpPRStTuUVwWxXyYzZ%", {&code.back(), 1})) {
      fail("the time format '{}' is not supported", printable(code));
    }
    std::array<char, 64> text{};
    if (code.back() != 'z' && code.back() != 'Z') {
      call.budget().step(10);
      out +=
          {text.data(), std::strftime(text.data(), text.size(), code.c_str(), &call.runtime.now)};
    }
  }
  return (out += rest).finish();
}

}  // namespace

const Builtins& global_functions() {
  static const Builtins functions = {{"range", make_range},
                                     {"dict", new_dict},
                                     {"namespace", new_namespace},
                                     {"raise_exception", raise_exception},
                                     {"strftime_now", strftime_now},
                                     {"cycler", nullptr},
                                     {"joiner", nullptr},
                                     {"lipsum", nullptr}};
  return functions;
}

}  // namespace infersweep::jinja
