#include "samples/aliases.hpp"

#include <algorithm>
#include <map>

#include "core/strings.hpp"
#include "job/job.hpp"

namespace infersweep::results {
namespace {

using Words = std::initializer_list<std::string_view>;
using Table = std::map<std::string_view, std::string_view>;

/// Takes off the last word after a '-' for as long as it is one of `endings`.
std::string_view without_endings(std::string_view name, Words endings) {
  for (std::size_t dash = name.rfind('-');
       dash != std::string_view::npos && is_among(name.substr(dash + 1), endings);
       dash = name.rfind('-')) {
    name = name.substr(0, dash);
  }
  return name;
}

std::string looked_up(const Table& table, std::string_view name, std::string_view fallback) {
  const auto found = table.find(name);
  return std::string(found == table.end() ? fallback : found->second);
}

}  // namespace

std::string canonical_hardware(std::string_view label) {
  const Words site_endings = {"trt", "multinode", "slurm", "nvs",  "disagg", "amds",
                              "amd", "nvd",       "dgxc",  "nb",   "nv",     "cw",
                              "tw",  "nscale",    "new",   "dsv4", "lat"};
  const Words chips = {"h100",  "h200",   "b200",   "b300",  "gb200",
                       "gb300", "mi300x", "mi325x", "mi355x"};
  const std::string lower = to_lower(trim(label));
  std::string_view name = lower;
  constexpr std::string_view cluster = "cluster:";
  name.remove_prefix(name.starts_with(cluster) ? cluster.size() : 0);

  // A node's number follows a chip or a site. In "rtx_4090" the number is the chip.
  if (const std::size_t mark = name.rfind('_');
      mark != std::string_view::npos && parse_integer(name.substr(mark + 1))) {
    const std::string_view node = name.substr(0, mark);
    if (is_among(node, chips) || without_endings(node, site_endings) != node) {
      name = node;
    }
  }
  return std::string(without_endings(name, site_endings));
}

std::string canonical_model_prefix(std::string_view prefix) {
  std::string name = to_lower(trim(prefix));
  for (const std::string tail : {"-fp4", "-fp8", "-mxfp4", "-nvfp4"}) {
    name.resize(std::min(name.size(), (name + "-").find(tail + "-")));
  }
  return name == "gptoss" ? "gptoss120b" : name;
}

std::string prefix_of_served_model(std::string_view model) {
  static const Table prefixes = {{"deepseek-r1", "dsr1"},
                                 {"dsr1", "dsr1"},
                                 {"deepseek-v4-pro", "dsv4"},
                                 {"glm-5", "glm5"},
                                 {"glm-5.1", "glm5.1"},
                                 {"glm-5.2", "glm5.2"},
                                 {"gpt-oss-120b", "gptoss120b"},
                                 {"kimi-k2.5", "kimik2.5"},
                                 {"kimi-k2.6", "kimik2.6"},
                                 {"kimi-k3", "kimik3"},
                                 {"llama-3.3-70b-instruct", "llama70b"},
                                 {"minimax-m2.5", "minimaxm2.5"},
                                 {"minimax-m3", "minimaxm3"},
                                 {"qwen3.5-397b-a17b", "qwen3.5"}};
  const std::string name = short_name_of(model);
  const Words endings = {"fp4", "fp8", "mxfp4", "mxfp8", "nvfp4", "kv", "preview", "v2", "0528"};
  return looked_up(prefixes, without_endings(name, endings), "");
}

std::string canonical_framework(std::string_view framework) {
  static const Table names = {
      {"sglang-disagg", "mori-sglang"}, {"trtllm", "trt"}, {"dynamo-trtllm", "dynamo-trt"}};
  const std::string name = to_lower(trim(framework));
  return looked_up(names, name, name);
}

std::string canonical_precision(std::string_view precision) {
  const std::string name = to_lower(trim(precision));
  return name == "nvfp4" || name == "mxfp4" ? "fp4" : name;
}

}  // namespace infersweep::results
