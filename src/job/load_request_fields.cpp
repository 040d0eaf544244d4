#include "job/load_request_fields.hpp"

#include <nlohmann/json.hpp>

#include "job/load_option_forms.hpp"
#include "json/json.hpp"

namespace infersweep {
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

}  // namespace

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
    // A temperature of 0 is the default, and must not make a point of its own.
    if ((name != "temperature" || field != 0) && body.emplace(name, field).second) {
      options.extra_body = body.dump();
    }
  }
}

}  // namespace infersweep
