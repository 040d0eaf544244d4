#include "text/bundled_templates.hpp"

#include <map>
#include <vector>

namespace infersweep::text {

std::string_view BundledFormat::source() const {
  static const std::map<std::string_view, std::string_view> sources = {
#include "chat_formats.inc"
  };
  return sources.at(file);
}

std::span<const BundledFormat> bundled_formats() {
  static const std::vector<BundledFormat> formats = {
      {"plain", "plain", true},
      {"chatml", "chatml", true},
      {"qwen3", "chatml", true},
      {"qwen3-thinking", "chatml", true},
      {"qwen3.5", "qwen3_5"},
      {"qwen3.5-nothink", "qwen3_5"},
      {"llama3", "llama3"},
      {"llama3.1", "llama3"},
      {"llama3.2", "llama3"},
      {"deepseek-r1", "deepseek_r1"},
      {"deepseek-r1-0528", "deepseek_r1"},
      {"deepseek-v3.2", "deepseek_v3_2", true, "deepseek_v32"},
      {"deepseek-v4", "deepseek_v4", true, "deepseek_v4"},
      {"kimi-k3", "kimi_k3", true, "kimi_k3"},
      {"glm5", "glm5"},
      {"glm5.1", "glm5"},
      {"harmony", "harmony"}};
  return formats;
}

}  // namespace infersweep::text
