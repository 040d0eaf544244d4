#include "core/error.hpp"
#include "jinja/access.hpp"
#include "jinja/builtins.hpp"
#include "jinja/formatting.hpp"
#include "jinja/unicode.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

Value call_string_method(const Call& call, std::string_view name, Value text, Items arguments) {
  return string_methods().at(name)({call.runtime, name, std::move(text), std::move(arguments)});
}

/// Returns the text of a value without any mark as safe.
Value plain_text_of(Budget& budget, const Value& value) {
  const Value text = text_of(budget, value);
  return text.as<Text>().is_safe ? make_string(budget, text.text()) : text;
}

Value string_filter(const Call& call) {
  call.take_no_arguments();
  return text_of(call.budget(), call.input);
}

Value case_filter(const Call& call) {
  return call_string_method(call, call.name, string_filter(call), {});
}

/// Unlike the method, the filter starts a word only after white space, a hyphen or a bracket.
Value title_filter(const Call& call) {
  const auto is_between_words = [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").find(code) != std::u32string_view::npos;
  };
  const Value text = string_filter(call);
  call.budget().step(text.text().size());
  TextBuilder out(call.budget());
  for (std::string_view rest = text.text(); !rest.empty();) {
    const std::string_view first = first_character(rest);
    const std::string_view after =
        strip_left(strip_left(rest, std::not_fn(is_between_words)), is_between_words);
    out += change_case(first, Case::upper);
    out += change_case({first.end(), rest.end() - after.size()}, Case::lower);
    rest = after;
  }
  return out.finish();
}

Value trim_filter(const Call& call) {
  return call_string_method(call, "strip", text_of(call.budget(), call.input),
                            {call.bind(0, "chars")[0]});
}

Value replace_filter(const Call& call) {
  const auto [old, replacement, count] = call.bind(2, "old", "new", "count");
  Budget& budget = call.budget();
  return call_string_method(call, "replace", plain_text_of(budget, call.input),
                            {text_of(budget, old), text_of(budget, replacement), count});
}

Value safe_filter(const Call& call) {
  return make_string(call.budget(), string_filter(call).text(), true);
}

Value escape_filter(const Call& call) {
  return escape_html(call.budget(), string_filter(call));
}

Value format_filter(const Call& call) {
  if (!call.named.empty()) {
    fail("the filter 'format' is not supported with named arguments");
  }
  return format_with_percent(call.budget(), text_of(call.budget(), call.input),
                             make_sequence(call.budget(), Kind::tuple, call.positional));
}

/// An indentation is given as a string, or as a number of spaces.
std::string indentation_of(Budget& budget, const Value& width) {
  TextBuilder out(budget);
  out.repeat(width.is(Kind::string) ? width.text() : " ",
             width.is(Kind::string) ? 1 : width.whole());
  return out.take();
}

Value indent_filter(const Call& call) {
  const auto [width, indents_first, indents_blank] = call.bind(0, "width", "first", "blank");
  Budget& budget = call.budget();
  const std::string indentation = width.is(Kind::none) ? "    " : indentation_of(budget, width);
  const Value lines =
      call_string_method(call, "splitlines", make_string(budget, call.input.text() + "\n"), {});
  TextBuilder out(budget);
  for (const Value& line : lines.items()) {
    const bool is_first = &line == lines.items().data();
    const bool indents =
        is_first ? indents_first.is_true() : line.is_true() || indents_blank.is_true();
    out += is_first ? "" : "\n";
    out += indents ? std::string_view(indentation) : "";
    out += line.text();
  }
  return out.finish(call.input.as<Text>().is_safe);
}

/// This is the filter of `transformers`, which unlike Jinja's escapes no HTML and sorts no keys.
Value json_filter(const Call& call) {
  const auto [is_ascii, indent, separators, sorts_keys] =
      call.bind(0, "ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.is_ascii = is_ascii.is_true(), .sorts_keys = sorts_keys.is_true()};
  if (!indent.is(Kind::none)) {
    style.indent = indentation_of(call.budget(), indent);
    style.after_item = ",";
  }
  if (!separators.is(Kind::none)) {
    const Value pair = iterate(call.budget(), separators);
    if (pair.items().size() != 2) {
      fail("'tojson' needs two separators");
    }
    style.after_item = pair.items()[0].text();
    style.after_key = pair.items()[1].text();
    call.budget().scan(style.after_item.size() + style.after_key.size());
  }
  TextBuilder out(call.budget());
  write_json(out, call.input, style);
  return out.finish();
}

Value default_filter(const Call& call) {
  const auto [fallback, replaces_false] = call.bind(0, "default_value", "boolean");
  if (replaces_false.is_true() ? call.input.is_true() : call.input.is_defined()) {
    return call.input;
  }
  return call.has(0, "default_value") ? fallback : make_string(call.budget(), "");
}

}  // namespace

const Builtins& text_filters() {
  static const Builtins filters = {
      {"string", string_filter},   {"lower", case_filter},      {"upper", case_filter},
      {"capitalize", case_filter}, {"title", title_filter},     {"trim", trim_filter},
      {"replace", replace_filter}, {"safe", safe_filter},       {"escape", escape_filter},
      {"e", escape_filter},        {"format", format_filter},   {"indent", indent_filter},
      {"tojson", json_filter},     {"default", default_filter}, {"d", default_filter}};
  return filters;
}

}  // namespace infersweep::jinja
