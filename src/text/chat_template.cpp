#include "text/chat_template.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "jinja/payloads.hpp"
#include "jinja/template.hpp"
#include "platform/files.hpp"
#include "text/bundled_templates.hpp"
#include "text/content_parts.hpp"
#include "text/kimi_tools.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::text {
namespace {

using jinja::Value;

struct TemplateSource {
  std::string text;
  std::string name;
};

/// A model's templates, of which either may be empty.
struct TemplateSources {
  TemplateSource ordinary;
  TemplateSource tool_use;

  [[nodiscard]] bool is_empty() const { return ordinary.text.empty() && tool_use.text.empty(); }
};

TemplateSource read_template_file(ModelSource& model, const std::string& file) {
  const auto path = model.find(file);
  TemplateSource source{path ? read_file(*path, mebibyte) : "", file};
  if (path && trim(source.text).empty()) {
    fail<UnusableTemplate>("{} is empty; restore the template, or delete the file", file);
  }
  return source;
}

/// The field "chat_template" of a JSON file is one template, or a list of named ones.
TemplateSources read_template_field(ModelSource& model, const std::string& file) {
  const auto path = model.find(file);
  if (!path) {
    return {};
  }
  const JsonField field = JsonField::load(*path)["chat_template"];
  const auto source_named = [&](std::string_view name) {
    std::string text = field.is_object() ? field[name].string_or("") : "";
    for (const JsonField& named : field.is_array() ? field.items() : std::vector<JsonField>()) {
      text = named["name"].string() == name ? named["template"].string() : text;
    }
    return TemplateSource{text, fmt::format("the chat template '{}' of {}", name, file)};
  };
  if (field.is_array() || field.is_object()) {
    return {source_named("default"), source_named("tool_use")};
  }
  return {{field.string_or(""), "the chat template of " + file}};
}

TemplateSources find_template_sources(ModelSource& model) {
  TemplateSources sources{read_template_file(model, "chat_template.jinja"),
                          read_template_file(model, "additional_chat_templates/tool_use.jinja")};
  for (const char* file : {"tokenizer_config.json", "chat_template.json"}) {
    sources = sources.is_empty() ? read_template_field(model, file) : sources;
  }
  return sources;
}

/// `transformers` drops a message's nulls, and gives its reasoning both names that templates read.
Value normalise_message(const Value& message) {
  Value reasoning;
  for (const char* name : {"reasoning", "thinking", "reasoning_content"}) {
    reasoning = message[name].is_present() ? message[name] : reasoning;
  }
  auto members = std::make_shared<jinja::Dict>(nullptr);
  if (reasoning.is_present()) {
    members->set(Value::string("thinking"), reasoning);
  }
  for (const auto& [key, value] : message.members().entries()) {
    if (value.is_present()) {
      members->set(key, value);
    }
  }
  if (reasoning.is_present()) {
    members->set(Value::string("reasoning_content"), reasoning);
  }
  return jinja::make_dict(std::move(members));
}

bool uses_tools(const ChatRequest& request) {
  return request.tools.is_true() || std::ranges::any_of(request.messages, [](const Value& message) {
           return message["tool_calls"].is_true() || message["role"].text() == "tool";
         });
}

jinja::Template parse_source(const std::string& source, const std::string& name) {
  if (source.size() > mebibyte) {
    fail<UnusableTemplate>("{} is larger than {}", name, format_bytes(mebibyte));
  }
  try {
    return {source, name};
  } catch (const Error& error) {
    throw UnusableTemplate(error.what());
  }
}

std::tm local_time() {
  const std::time_t seconds = std::time(nullptr);
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return fields;
}

}  // namespace

struct ChatTemplate::Program {
  Program(std::string text, const std::string& called, bool writes_tools = true)
      : source(std::move(text)),
        name(called),
        parsed(parse_source(source, called)),
        takes_parts(loops_over_content(parsed.root())),
        takes_tools(writes_tools) {}

  std::string source;
  std::string name;
  jinja::Template parsed;
  bool takes_parts;
  bool takes_tools;       ///< It is false only for a bundled template that would leave them out.
  bool is_kimis = false;  ///< Kimi's tokenizer prepares the tools for its template.
};

ChatTemplate ChatTemplate::from_source(std::string source, const std::string& name,
                                       jinja::Variables tokens) {
  ChatTemplate made;
  made.default_ = std::make_shared<Program>(std::move(source), name);
  made.constants_ = std::move(tokens);
  return made;
}

ChatTemplate ChatTemplate::bundled(std::string_view name) {
  const auto format = std::ranges::find(bundled_formats(), name, &BundledFormat::name);
  if (format == bundled_formats().end()) {
    fail("unknown chat format '{}'; known: {}", name, join(chat_format_names(), ", "));
  }
  ChatTemplate made;
  made.default_ = std::make_shared<Program>(
      std::string(format->source()), fmt::format("the chat format {}", name), format->takes_tools);
  made.constants_ = {{"chat_format", Value::string(std::string(name))}};
  return made;
}

std::optional<ChatTemplate> ChatTemplate::of_model(ModelSource& model) {
  const TemplateSources sources = find_template_sources(model);
  if (sources.is_empty()) {
    const auto path = model.find("config.json");
    const std::string family = path ? JsonField::load(*path)["model_type"].plain() : "";
    const auto format = std::ranges::find(bundled_formats(), family, &BundledFormat::family);
    return family.empty() || format == bundled_formats().end()
               ? std::nullopt
               : std::optional(bundled(format->name));
  }
  const auto parse = [&](const TemplateSource& source) -> std::shared_ptr<const Program> {
    if (source.text.empty()) {
      return nullptr;
    }
    auto program = std::make_shared<Program>(source.text, source.name);
    program->is_kimis = has_kimi_tokenizer(model);
    return program;
  };
  ChatTemplate made;
  made.default_ = parse(sources.ordinary);
  made.tool_use_ = parse(sources.tool_use);
  made.constants_ = read_named_tokens(model);
  return made;
}

const ChatTemplate::Program& ChatTemplate::program_for(const Value& tools) const {
  if (tool_use_ && tools.is_present()) {
    return *tool_use_;
  }
  if (!default_) {
    fail("the model has a chat template only for requests with tools");
  }
  return *default_;
}

std::string ChatTemplate::render(const ChatRequest& request) const {
  const Program& program = program_for(request.tools);
  if (!program.takes_tools && uses_tools(request)) {
    fail("{} cannot write tools or their calls; use the model's own chat template", program.name);
  }
  jinja::Variables variables = constants_;
  variables.emplace_back("documents", Value::none());
  variables.insert(variables.end(), request.variables.begin(), request.variables.end());
  variables.emplace_back("messages", Value::list(to_vector(request.messages, normalise_message)));
  const Value tools = program.is_kimis ? with_sorted_keys(request.tools) : request.tools;
  variables.emplace_back("tools", tools);
  if (program.is_kimis && tools.is_true() && contains(program.source, "tools_ts_str")) {
    variables.emplace_back("tools_ts_str", Value::string(declare_in_typescript(tools)));
  }
  variables.emplace_back("add_generation_prompt", Value::boolean(request.add_generation_prompt));
  return program.parsed.render(variables, request.now ? *request.now : local_time());
}

bool ChatTemplate::mentions(std::string_view text, const Value& tools) const {
  return contains(program_for(tools).source, text);
}

bool ChatTemplate::takes_parts(const Value& tools) const {
  return program_for(tools).takes_parts;
}

std::vector<std::string> chat_format_names() {
  return to_vector(bundled_formats(), [](const auto& format) { return std::string(format.name); });
}

jinja::Variables read_template_variables(const Value& object) {
  jinja::Variables variables;
  if (object.is_present()) {
    for (const auto& [key, value] : object.members().entries()) {
      variables.emplace_back(key.text(), value);
    }
  }
  return variables;
}

}  // namespace infersweep::text
