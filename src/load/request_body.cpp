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

BodyWriter::BodyWriter(const Server& server, const matrix::LoadOptions& options) {
  Json body = {{"model", ""},
               {"temperature", 0},
               {"stream", true},
               {"stream_options", {{"include_usage", true}}}};
  if (options.ignore_eos) {
    body["ignore_eos"] = true;
  }
  if (options.logprobs && server.chat) {
    body.update({{"logprobs", true}, {"top_logprobs", *options.logprobs}});
  } else if (options.logprobs) {
    body["logprobs"] = *options.logprobs;
  }
  if (!options.extra_body.empty()) {
    body.merge_patch(Json::parse(options.extra_body));
  }
  for (const std::string& model :
       options.lora_modules.empty() ? std::vector{server.model} : options.lora_modules) {
    body["model"] = model;
    openings_.push_back(to_text(body));
    openings_.back().back() = ',';
  }
}

std::string BodyWriter::write(std::string_view prompt_member, int output_tokens,
                              std::size_t index) const {
  return fmt::format(R"({}"max_tokens":{},{}}})", openings_[index % openings_.size()],
                     output_tokens, prompt_member);
}

}  // namespace infersweep::load
