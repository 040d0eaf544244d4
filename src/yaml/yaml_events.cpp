#include "yaml/yaml_events.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include <fmt/core.h>
#include <yaml.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep {
namespace {

/// The parser compares each with all before it.
constexpr int max_directives = 100;

bool no_break_space_follows_key(std::string_view line) {
  const std::size_t colon = line.find(':');
  return colon != std::string_view::npos && line.substr(colon).starts_with(":\u00A0") &&
         line.substr(0, colon).find_first_of("#\"'") == std::string_view::npos;
}

/// What the parser would misread or explain badly. Null if there is nothing.
const char* slip_in(std::string_view line, std::size_t indent) {
  if (contains(line, {"\0", 1})) {
    return "this line holds a zero byte; the file is not text";
  }
  if (contains(line.substr(0, indent), "\t")) {
    return "this line is indented with a tab; YAML needs spaces";
  }
  if (line.substr(indent).starts_with("-\t")) {
    return "a tab follows this item's dash; YAML needs a space";
  }
  if (line.substr(indent).starts_with("\u00A0")) {
    return "this line is indented with a no-break space; YAML needs ordinary spaces";
  }
  if (no_break_space_follows_key(line)) {
    return "a no-break space follows this key's colon; YAML needs an ordinary space";
  }
  if (line.starts_with("```")) {
    return "this line is a Markdown code fence, not YAML; remove it";
  }
  return line.starts_with("<<<<<<< ") ? "a merge conflict starts here" : nullptr;
}

/// Gives the text plain line ends, and no tabs on lines without content, which the parser refuses.
std::string prepare(std::string_view original) {
  std::string text = replace_all(replace_all(original, "\r\n", "\n"), "\r", "\n");
  int number = 0;
  int directives = 0;
  for (std::size_t start = 0; start < text.size();) {
    const auto line = std::string_view(text).substr(start, text.find('\n', start) - start);
    const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
    ++number;
    if (indent == line.size() || line[indent] == '#') {
      std::fill_n(&text[start], indent, ' ');
    } else if (const char* slip = slip_in(line, indent)) {
      throw YamlError{number, slip};
    } else if (line[0] == '%' && ++directives > max_directives) {
      throw YamlError{number, fmt::format("the file has over {} directives", max_directives)};
    }
    start += line.size() + 1;
  }
  return text;
}

std::string_view view_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

int line_of(const yaml_mark_t& mark) {
  return static_cast<int>(mark.line) + 1;
}

YamlEvent scalar_event(const yaml_event_t& event) {
  const auto& scalar = event.data.scalar;
  const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
  const bool quoted = scalar.plain_implicit == 0;
  const bool is_null = !quoted && (text.empty() || text == "~" || text == "null" ||
                                   text == "Null" || text == "NULL");
  return {is_null ? YamlEvent::Kind::null : YamlEvent::Kind::scalar,
          line_of(event.start_mark),
          view_of(scalar.anchor),
          is_null ? "" : text,
          quoted,
          event.start_mark.index,
          event.end_mark.index};
}

std::optional<YamlEvent> translate(const yaml_event_t& event) {
  const int line = line_of(event.start_mark);
  switch (event.type) {
    case YAML_SCALAR_EVENT:
      return scalar_event(event);
    case YAML_ALIAS_EVENT:
      return YamlEvent{YamlEvent::Kind::alias, line, view_of(event.data.alias.anchor)};
    case YAML_SEQUENCE_START_EVENT:
      return YamlEvent{YamlEvent::Kind::list_start, line,
                       view_of(event.data.sequence_start.anchor)};
    case YAML_MAPPING_START_EVENT:
      return YamlEvent{YamlEvent::Kind::map_start, line, view_of(event.data.mapping_start.anchor)};
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
      return YamlEvent{YamlEvent::Kind::end, line};
    default:
      return std::nullopt;
  }
}

YamlError error_of(const yaml_parser_t& parser, std::string_view text) {
  if (parser.error == YAML_MEMORY_ERROR) {
    throw std::bad_alloc();
  }
  if (parser.error == YAML_READER_ERROR) {
    const auto lines = std::ranges::count(text.substr(0, parser.problem_offset), '\n');
    return {static_cast<int>(lines) + 1, parser.problem};
  }
  YamlError error{line_of(parser.problem_mark), parser.problem};
  if (parser.context != nullptr) {
    error.message += fmt::format(", {}", parser.context);
    if (line_of(parser.context_mark) != error.line) {
      error.message += fmt::format(" that starts on line {}", line_of(parser.context_mark));
    }
  }
  return error;
}

}  // namespace

void parse_yaml(std::string_view original, const std::function<void(const YamlEvent&)>& receive) {
  // Bytes of another encoding do no harm in a comment.
  const bool is_utf8 = is_valid_utf8(original);
  const std::string text = is_utf8 ? prepare(original) : prepare(repair_utf8(original));

  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const yaml_char_t*>(text.data()),
                               text.size());
  for (bool has_ended = false; !has_ended;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) {
      throw error_of(parser, text);
    }
    const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> held(&event, yaml_event_delete);
    has_ended = event.type == YAML_STREAM_END_EVENT;
    if (const std::optional<YamlEvent> ours = translate(event)) {
      if (!is_utf8 && contains(ours->text, "\uFFFD")) {
        throw YamlError{ours->line, fmt::format("'{}' is not UTF-8; save the file as UTF-8",
                                                printable(ours->text, 60))};
      }
      receive(*ours);
    }
  }
}

}  // namespace infersweep
