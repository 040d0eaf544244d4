#include "load/request_body.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace infersweep::load {

std::string prompt_member(std::span<const text::Token> tokens) {
  return fmt::format(R"("prompt":[{}])", fmt::join(tokens, ","));
}

std::string prompt_member(const std::string& text) {
  return R"("prompt":)" + to_text(Json(text));
}

std::string prompt_member(const Messages& messages) {
  Json list = Json::array();
  for (const auto& [role, content] : messages) {
    list.push_back({{"role", role}, {"content", content}});
  }
  return R"("messages":)" + to_text(list);
}

BodyWriter::BodyWriter(const Server& server, const LoadOptions& options) {
  Json body = {{"model", ""}, {"stream", true}, {"stream_options", {{"include_usage", true}}}};
  if (options.ignore_eos) {
    body["ignore_eos"] = true;
  }
  if (options.logprobs && server.chat) {
    body.update({{"logprobs", true}, {"top_logprobs", *options.logprobs}});
  } else if (options.logprobs) {
    body["logprobs"] = *options.logprobs;
  }
  const Json extra = from_text(options.extra_body.empty() ? "{}" : options.extra_body);
  body.merge_patch(extra);
  adds_temperature_ = !extra.contains("temperature");
  if (!options.uses_max_completion_tokens && !extra.contains("max_tokens")) {
    limit_field_ = "max_tokens";
  } else if (!body.contains("max_completion_tokens")) {
    limit_field_ = "max_completion_tokens";
  }
  for (const std::string& model :
       options.lora_modules.empty() ? std::vector{server.model} : options.lora_modules) {
    body["model"] = model;
    openings_.push_back(to_text(body));
    openings_.back().back() = ',';
  }
}

std::string BodyWriter::write(std::string_view prompt_member, int output_tokens, std::size_t index,
                              double temperature) const {
  return fmt::format("{}{}}}", opening(output_tokens, index, temperature), prompt_member);
}

std::string BodyWriter::opening(int output_tokens, std::size_t index,
                                std::optional<double> temperature) const {
  return fmt::format(
      "{}{}{}", openings_[index % openings_.size()],
      adds_temperature_ && temperature ? fmt::format(R"("temperature":{},)", *temperature) : "",
      limit_field_.empty() ? "" : fmt::format(R"("{}":{},)", limit_field_, output_tokens));
}

}  // namespace infersweep::load
