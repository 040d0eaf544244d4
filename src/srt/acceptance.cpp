#include "srt/acceptance.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "srt/values.hpp"

namespace infersweep::srt {
namespace {

constexpr const char* sglang_variable = "SGLANG_SIMULATE_ACC_LEN";

/// It counts only the draft tokens, and not the target's own.
constexpr const char* trtllm_variable = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS";

constexpr const char* vllm_option = "speculative-config";
constexpr const char* vllm_length = "synthetic_acceptance_length";

Json vllm_config_of(const Recipe& recipe, const Role& role) {
  const YamlNode& option = option_of(role.options, vllm_option);
  if (!option.present()) {
    return Json::object();
  }
  const std::string location = fmt::format("{}:{}", recipe.file, option.line);
  try {
    if (Json config = parse_in_order(word_of(option), vllm_option); config.is_object()) {
      return config;
    }
  } catch (const Error& error) {
    fail<Mistake>("{}: {}", location, error.what());
  }
  fail<Mistake>("{}: '{}' must be a JSON object", location, vllm_option);
}

/// Replaces the member, under either spelling of its key. Empty text removes it.
void set_member(YamlNode& mapping, const std::string& key, const std::string& text) {
  std::erase_if(mapping.members, [&](const YamlMember& member) {
    return member.key == key || member.key == replace_all(key, "-", "_");
  });
  if (!text.empty()) {
    const YamlNode value{
        .kind = YamlNode::Kind::scalar, .line = mapping.line, .quoted = true, .text = text};
    mapping.members.push_back({key, mapping.line, std::make_shared<YamlNode>(value)});
  }
}

}  // namespace

bool speculates(const Recipe& recipe) {
  return std::ranges::any_of(recipe.roles.back().options.members, [](const YamlMember& option) {
    return option.key.starts_with("speculative") && option.value->present();
  });
}

std::optional<double> forced_length_in(const Recipe& recipe) {
  const Role& role = recipe.roles.back();
  const auto variable = [&](const char* name) {
    const YamlNode& common = recipe.root["environment"][name];
    return parse_number((common.present() ? common : role.environment[name]).text).value_or(0);
  };
  double length = variable(sglang_variable);
  if (recipe.backend == Backend::trtllm) {
    length = variable(trtllm_variable) > 0 ? variable(trtllm_variable) + 1 : 0;
  } else if (recipe.backend == Backend::vllm) {
    const Json given = vllm_config_of(recipe, role).value(vllm_length, Json());
    length = given.is_number() ? given.get<double>() : 0;
  }
  // Adding 1 must not leave a figure that differs from the table's in its last bit.
  return length > 0 ? std::optional(std::round(length * 1e6) / 1e6) : std::nullopt;
}

Role with_acceptance(const Recipe& recipe, Role role, std::optional<double> length) {
  const auto if_forced = [&](const std::string& text) { return length ? text : ""; };
  YamlNode& variables = role.environment;
  if (recipe.backend == Backend::sglang) {
    set_member(variables, sglang_variable, if_forced(fmt::format("{:g}", length.value_or(0))));
    set_member(variables, "SGLANG_SIMULATE_ACC_METHOD", if_forced("match-expected"));
    set_member(variables, "SGLANG_SIMULATE_ACC_TOKEN_MODE", if_forced("real-draft-token"));
  } else if (recipe.backend == Backend::trtllm) {
    set_member(variables, trtllm_variable, if_forced(fmt::format("{:g}", length.value_or(0) - 1)));
  } else if (Json config = vllm_config_of(recipe, role); !config.empty()) {
    if (length) {
      config.update({{"rejection_sample_method", "synthetic"}, {vllm_length, *length}});
    } else if (config.erase(vllm_length) > 0) {
      config.erase("rejection_sample_method");
    }
    set_member(role.options, vllm_option, to_text(config));
  }
  return role;
}

}  // namespace infersweep::srt
