#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/access.hpp"
#include "jinja/builtins.hpp"
#include "jinja/formatting.hpp"
#include "jinja/unicode.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// What is made from a safe string is safe too.
Value derived(const Call& call, std::string_view text) {
  return make_string(call.budget(), text, call.input.as<Text>().is_safe);
}

/// Returns the method's object, having paid for a search through it.
std::string_view searched(const Call& call) {
  call.budget().scan(4 * call.input.text().size());
  return call.input.text();
}

std::size_t find_last(Budget& budget, std::string_view text, std::string_view part) {
  if (part.size() > text.size()) {
    return not_found;
  }
  // The stretch that is searched doubles, so that the time depends on how far back the part is.
  for (std::size_t size = 2 * part.size() + 16;; size *= 2) {
    size = std::min(size, text.size());
    budget.scan(8 * size);
    const std::string ending(text.rbegin(), text.rbegin() + static_cast<std::ptrdiff_t>(size));
    if (const auto at = find_text(ending, std::string(part.rbegin(), part.rend()));
        at != not_found) {
      return text.size() - at - part.size();
    }
    if (size == text.size()) {
      return not_found;
    }
  }
}

template <Case wanted>
Value recase(const Call& call) {
  call.take_no_arguments();
  call.budget().step(call.input.text().size());
  return derived(call, change_case(call.input.text(), wanted));
}

Value strip_string(const Call& call) {
  const Value chosen = call.bind(0, "")[0];
  std::set<char32_t> codes;
  if (!chosen.is(Kind::none)) {
    call.budget().step(chosen.text().size());
    for (std::string_view rest = chosen.text(); !rest.empty();) {
      codes.insert(code_of(rest));
      rest.remove_prefix(first_character(rest).size());
    }
  }
  const auto goes = [&](char32_t code) {
    call.budget().step();
    return chosen.is(Kind::none) ? is_space(code) : codes.contains(code);
  };
  std::string_view text = call.input.text();
  text = call.name == "rstrip" ? text : strip_left(text, goes);
  text = call.name == "lstrip" ? text : strip_right(text, goes);
  return text.size() == call.input.text().size() ? call.input : derived(call, text);
}

Value has_affix(const Call& call) {
  const Value affixes = call.bind(1, "")[0];
  const auto matches = [&](const Value& affix) {
    call.budget().scan(affix.text().size());
    return call.name == "startswith" ? call.input.text().starts_with(affix.text())
                                     : call.input.text().ends_with(affix.text());
  };
  return Value::boolean(affixes.is(Kind::tuple) ? std::ranges::any_of(affixes.items(), matches)
                                                : matches(affixes));
}

Value remove_affix(const Call& call) {
  const Value affix = call.bind(1, "")[0];
  std::string_view text = searched(call);
  if (call.name == "removeprefix") {
    text.remove_prefix(text.starts_with(affix.text()) ? affix.text().size() : 0);
  } else {
    text.remove_suffix(text.ends_with(affix.text()) ? affix.text().size() : 0);
  }
  return derived(call, text);
}

Items split_words(const Call& call, std::int64_t cuts, bool from_end) {
  const auto strip = from_end ? strip_right : strip_left;
  const auto is_in_word = [](char32_t code) { return !is_space(code); };
  call.budget().step(call.input.text().size());
  Items words;
  for (std::string_view rest = strip(call.input.text(), is_space); !rest.empty();) {
    const std::string_view others = std::ssize(words) == cuts ? "" : strip(rest, is_in_word);
    words.push_back(
        derived(call, rest.substr(from_end ? others.size() : 0, rest.size() - others.size())));
    rest = strip(others, is_space);
  }
  return words;
}

/// Returns the pieces in the order in which they are cut off.
Items split_at(const Call& call, std::string_view separator, std::int64_t cuts, bool from_end) {
  if (separator.empty()) {
    fail("'{}' needs a separator that is not empty", call.name);
  }
  Items pieces;
  std::string_view rest = searched(call);
  while (std::ssize(pieces) != cuts) {
    const auto at =
        from_end ? find_last(call.budget(), rest, separator) : find_text(rest, separator);
    if (at == not_found) {
      break;
    }
    const std::string_view before = rest.substr(0, at);
    const std::string_view after = rest.substr(at + separator.size());
    pieces.push_back(derived(call, from_end ? after : before));
    rest = from_end ? before : after;
  }
  pieces.push_back(derived(call, rest));
  return pieces;
}

Value split_string(const Call& call) {
  const auto [separator, most] = call.bind(0, "sep", "maxsplit");
  const std::int64_t cuts = call.has(1, "maxsplit") ? most.whole() : -1;
  const bool from_end = call.name == "rsplit";
  Items pieces = separator.is(Kind::none) ? split_words(call, cuts, from_end)
                                          : split_at(call, separator.text(), cuts, from_end);
  if (from_end) {
    std::ranges::reverse(pieces);
  }
  return make_sequence(call.budget(), Kind::list, std::move(pieces));
}

Value partition_string(const Call& call) {
  const Value separator = call.bind(1, "")[0];
  const bool from_end = call.name == "rpartition";
  Items pieces = split_at(call, separator.text(), 1, from_end);
  pieces.insert(pieces.begin() + 1, derived(call, pieces.size() == 2 ? separator.text() : ""));
  pieces.resize(3, pieces[1]);
  if (from_end) {
    std::ranges::reverse(pieces);
  }
  return make_sequence(call.budget(), Kind::tuple, std::move(pieces));
}

Value split_lines(const Call& call) {
  const bool keeps_ends = call.bind(0, "keepends")[0].is_true();
  call.budget().step(call.input.text().size());
  Items lines;
  for (std::string_view rest = call.input.text(); !rest.empty();) {
    const std::string_view after = strip_left(rest, std::not_fn(is_line_break));
    const std::size_t size = rest.size() - after.size();
    const std::size_t ending = after.empty()               ? 0
                               : after.starts_with("\r\n") ? 2
                                                           : first_character(after).size();
    lines.push_back(derived(call, rest.substr(0, keeps_ends ? size + ending : size)));
    rest.remove_prefix(size + ending);
  }
  return make_sequence(call.budget(), Kind::list, std::move(lines));
}

Value replace_parts(const Call& call) {
  const auto [old, given, most] = call.bind(2, "", "", "");
  const bool is_safe = call.input.as<Text>().is_safe;
  const Value replacement = is_safe ? escape_html(call.budget(), given) : given;
  const std::string& part = old.text();
  const std::string& new_part = replacement.text();
  const std::string_view text = searched(call);
  TextBuilder out(call.budget());
  std::size_t written = 0;
  std::size_t at = find_text(text, part);
  for (auto left = most.is(Kind::none) ? -1 : std::max<std::int64_t>(most.whole(), -1);
       left != 0 && at != not_found; --left) {
    (out += text.substr(written, at - written)) += new_part;
    written = at + part.size();
    // An empty part is found before every character, and at the end.
    const std::size_t skip = !part.empty()      ? 0
                             : at < text.size() ? first_character(text.substr(at)).size()
                                                : 1;
    at = find_text(text, part, written + skip);
  }
  return (out += text.substr(written)).finish(is_safe);
}

Value find_part(const Call& call) {
  const auto [part, start, stop] = call.bind(1, "", "", "");
  const auto length = static_cast<std::int64_t>(length_of(call.input));
  const Value within = get_slice(call.budget(), call.input, start, stop, Value::none());
  const auto place = [&](const Value& bound, std::int64_t usual) {
    const std::int64_t index = bound.is(Kind::none) ? usual : bound.whole();
    return index < 0 ? std::max<std::int64_t>(index + length, 0) : index;
  };
  const std::int64_t first = place(start, 0);
  const std::string_view text = within.text();
  call.budget().scan(4 * text.size());
  const std::size_t at = call.name.starts_with('r') ? find_last(call.budget(), text, part.text())
                                                    : find_text(text, part.text());
  if (at != not_found && first <= std::min(length, place(stop, length))) {
    return Value::integer(first +
                          static_cast<std::int64_t>(length_in_characters(text.substr(0, at))));
  }
  if (call.name.ends_with("index")) {
    fail("'{}' finds no such text", call.name);
  }
  return Value::integer(-1);
}

Value count_parts(const Call& call) {
  const Value part = call.bind(1, "")[0];
  return Value::integer(part.text().empty()
                            ? static_cast<std::int64_t>(length_of(call.input)) + 1
                            : std::ssize(split_at(call, part.text(), -1, false)) - 1);
}

Value join_strings(const Call& call) {
  const Value parts = iterate(call.budget(), call.bind(1, "")[0]);
  const bool is_safe = call.input.as<Text>().is_safe;
  TextBuilder out(call.budget());
  std::string_view separator;
  for (const Value& part : parts.items()) {
    out += std::exchange(separator, call.input.text());
    out += (is_safe ? escape_html(call.budget(), part) : part).text();
  }
  return out.finish(is_safe);
}

template <bool (*test)(char32_t)>
Value consists_of(const Call& call) {
  call.take_no_arguments();
  const std::string& text = call.input.text();
  call.budget().step(text.size());
  return Value::boolean(!text.empty() && strip_left(text, test).empty());
}

}  // namespace

const Builtins& string_methods() {
  static const Builtins methods = [] {
    Builtins all = {{"lower", recase<Case::lower>},
                    {"upper", recase<Case::upper>},
                    {"capitalize", recase<Case::capitalised>},
                    {"title", recase<Case::title>},
                    {"splitlines", split_lines},
                    {"replace", replace_parts},
                    {"count", count_parts},
                    {"join", join_strings},
                    {"format", format_with_braces},
                    {"isspace", consists_of<is_space>},
                    {"isalpha", consists_of<is_letter>}};
    const auto add = [&](std::string_view names, Builtin method) {
      for (const std::string_view name : split(names, ' ')) {
        all[name] = method;
      }
    };
    add("strip lstrip rstrip", strip_string);
    add("startswith endswith", has_affix);
    add("removeprefix removesuffix", remove_affix);
    add("split rsplit", split_string);
    add("partition rpartition", partition_string);
    add("find rfind index rindex", find_part);
    add("isdigit isdecimal", consists_of<is_decimal_digit>);
    add("casefold center encode expandtabs format_map isalnum isascii isidentifier islower "
        "isnumeric isprintable istitle isupper ljust maketrans rjust swapcase translate zfill",
        nullptr);
    return all;
  }();
  return methods;
}

}  // namespace infersweep::jinja
