#include "job/load_option_forms.hpp"

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>

#include "core/utf8.hpp"
#include "json/json.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::option_forms {
namespace {

using namespace option_forms;

JsonField json_object(Text text) {
  JsonField object = JsonField::parse(text, "must be JSON");
  if (!object.is_object()) {
    expected("a JSON object", text);
  }
  return object;
}

LoadOption sampling(const char* name, const char* help, double lowest, double highest) {
  return {name, Form::value, help, [=](LoadOptions& options, const OptionValues& values) {
            options.request_fields[replace_all(name, "-", "_")] =
                fmt::format("{}", number(values.back(), lowest, highest));
          }};
}

void set_extra_body(LoadOptions& options, Text text) {
  const JsonField body = json_object(text);
  for (const std::string& key : body.keys()) {
    if (is_among(key, {"model", "prompt", "messages", "stream"})) {
      fail("must not set '{}'", key);
    }
  }
  if (body["max_tokens"].present()) {
    fail("must not set 'max_tokens', except to null for a server that wants max_completion_tokens");
  }
  options.extra_body = body.text();
}

/// RFC 9110 calls these token characters.
bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         contains("!#$%&'*+-.^_`|~", {&letter, 1});
}

/// These say how a request or its reply is framed and encoded, which only the client can know.
bool belongs_to_transport(std::string_view name) {
  return is_among(to_lower(name),
                  {"content-length", "transfer-encoding", "content-encoding", "accept-encoding",
                   "connection", "keep-alive", "upgrade", "expect", "te", "trailer"});
}

}  // namespace

constexpr double week_seconds = 7 * 24 * 3600;

void expected(std::string_view what, Text text) {
  fail("must be {}, but it is '{}'", what, printable(text, 100));
}

double number(Text text, double lowest, double highest) {
  const auto value = parse_number(text == ".inf" ? "inf" : text);  // As YAML writes it.
  if (!value || *value < lowest || *value > highest) {
    expected(fmt::format("a number from {:g} to {:g}", lowest, highest), text);
  }
  return *value;
}

double seconds(Text text) {
  return number(text, 0.001, week_seconds);
}

std::string line(Text text) {
  if (text.empty() || printable(text, text.size()) != text) {
    expected("one line of text", text);
  }
  return text;
}

std::string one_of(Text text, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, text) == 0) {
    expected("one of " + join(choices, ", "), text);
  }
  return text;
}

RequestCount request_count(Text text, int lowest) {
  const bool per_stream = text.ends_with('x');
  const auto value = parse_integer(per_stream ? text.substr(0, text.size() - 1) : text);
  if (!value || *value < lowest || *value > max_requests) {
    expected(
        fmt::format("a whole number from {} to {}, or a multiple of the concurrency such as 4x",
                    lowest, max_requests),
        text);
  }
  return {static_cast<int>(*value), per_stream};
}

OptionValues items_of(const OptionValues& values) {
  OptionValues items;
  for (Text value : values) {
    for (const std::string_view item : split(value, ',')) {
      items.emplace_back(trim(item));
    }
  }
  return items;
}

std::pair<std::string, std::string> cut_at(Text text, char separator, std::string_view form) {
  const std::size_t at = text.find(separator);
  if (at == 0 || at == std::string::npos) {
    expected(form, text);
  }
  return {std::string(trim(text.substr(0, at))), std::string(trim(text.substr(at + 1)))};
}

LoadOption value(const char* name, const char* help, void (*set)(LoadOptions&, Text), Form form) {
  return {name, form, help,
          [set](LoadOptions& options, const OptionValues& values) { set(options, values.back()); }};
}

LoadOption words(const char* name, const char* help, std::string LoadOptions::* member, Form form) {
  return {name, form, help, [member](LoadOptions& options, const OptionValues& values) {
            options.*member = line(values.back());
          }};
}

LoadOption flag(const char* name, const char* help, bool LoadOptions::* member) {
  return {name, Form::flag, help, [member](LoadOptions& options, const OptionValues& values) {
            options.*member = values.back() == "true";
          }};
}

LoadOption list(const char* name, const char* help,
                void (*set)(LoadOptions&, const OptionValues&)) {
  return {name, Form::list, help, set};
}

LoadOption unused(const char* name, Form form) {
  return {name, form, "Taken for other clients' scripts, and not needed",
          [](LoadOptions&, const OptionValues&) {}};
}

std::vector<std::string> read_headers(const std::vector<std::string>& written) {
  std::vector<std::string> headers;
  for (const std::string_view text : written) {
    const std::size_t sign = text.find_first_of(":=");
    const std::string_view name = trim(text.substr(0, sign));
    if (sign == std::string_view::npos || name.empty() ||
        !std::ranges::all_of(name, is_name_letter)) {
      fail("must be NAME=VALUE or 'NAME: VALUE', with a name of letters, digits and dashes");
    }
    const std::string_view value = trim(text.substr(sign + 1));
    if (belongs_to_transport(name)) {
      fail("cannot set {}, since the client frames its own requests", name);
    }
    if (value.empty()) {
      fail("gives {} no value", name);
    }
    if (printable(value, value.size()) != value) {
      fail("gives {} a value that is not one line of text", name);
    }
    if (contains(value, hidden_secret)) {
      fail("{} held a secret, which was not stored; run the config again", name);
    }
    const std::string start = to_lower(name) + ":";
    std::erase_if(headers,
                  [&](const std::string& header) { return to_lower(header).starts_with(start); });
    headers.push_back(fmt::format("{}: {}", name, value));
  }
  return headers;
}

std::vector<LoadOption> request_field_options() {
  return {
      sampling("temperature", "The sampling temperature [0]", 0, 100),
      sampling("top-p", "Sample from this share of the probability [the server's]", 0, 1),
      value("top-k", "Sample from this many tokens [the server's]",
            [](LoadOptions& options, Text text) {
              options.request_fields["top_k"] = std::to_string(whole(text, -1, INT32_MAX));
            }),
      sampling("min-p", "Sample from tokens with this share of the best one's probability", 0, 1),
      sampling("frequency-penalty", "As in OpenAI's API", -2, 2),
      sampling("presence-penalty", "As in OpenAI's API", -2, 2),
      sampling("repetition-penalty", "As in vLLM's API", 0, 100),
      value("chat-template-kwargs", "A JSON object of variables for the chat template",
            [](LoadOptions& options, Text text) {
              options.request_fields["chat_template_kwargs"] = json_object(text).text();
            }),
      value("extra-body", "A JSON object of further fields for each request", set_extra_body),
  };
}

void merge_request_fields(LoadOptions& options) {
  // This type sorts its keys, as those of `extra_body` are.
  auto body = nlohmann::json::parse(options.extra_body.empty() ? "{}" : options.extra_body);
  for (const auto& [name, json] : options.request_fields) {
    const auto field = nlohmann::json::parse(json);
    // A default must not make a point of its own. A Weka replay leaves the temperature to the
    // server.
    const bool is_default = name == "temperature" && field == 0 && !options.has_lanes();
    if (!is_default && body.emplace(name, field).second) {
      options.extra_body = body.dump();
    }
  }
}

}  // namespace infersweep::option_forms
