#include "model/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::model {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;
constexpr double max_setting = 1e12;

double read_factor(const JsonField& settings) {
  return settings["factor"].number(1, max_setting);
}

/// Moves a frequency towards 1 / factor of itself, all the way when `slowed_share` is 1.
void slow_down(float& frequency, double factor, double slowed_share) {
  const double share = std::clamp(slowed_share, 0.0, 1.0);
  frequency = static_cast<float>(frequency * (share / factor + (1 - share)));
}

/// Slows the waves that turn only a few times within the original context, and keeps fast ones.
void scale_llama3(Rope& rope, const JsonField& settings, double original_context) {
  const double factor = read_factor(settings);
  const double few_turns = settings["low_freq_factor"].number(0, max_setting);
  const double many_turns = settings["high_freq_factor"].number(few_turns, max_setting);
  for (float& frequency : rope.frequencies) {
    const double turns = original_context * frequency / full_turn;
    slow_down(frequency, factor, (many_turns - turns) / std::max(many_turns - few_turns, 1e-9));
  }
}

/// The same idea, but with a ramp that is linear in the wave's index, and a gain on attention.
void scale_yarn(Rope& rope, const JsonField& settings, double original_context, double theta) {
  const double factor =
      settings["factor"].present() ? read_factor(settings) : rope.context / original_context;
  const auto head_size = static_cast<double>(2 * rope.frequencies.size());
  const auto index_with_turns = [&](const char* key, double usual_turns) {
    const double turns = settings[key].number_or(usual_turns, 1e-9, max_setting);
    return head_size * std::log(original_context / (turns * full_turn)) / (2 * std::log(theta));
  };
  double start = index_with_turns("beta_fast", 32);
  double end = index_with_turns("beta_slow", 1);
  if (settings["truncate"].boolean_or(true)) {
    start = std::floor(start);
    end = std::ceil(end);
  }
  start = std::max(start, 0.0);
  end = std::min(end, head_size - 1);
  const double ramp = start == end ? 0.001 : end - start;
  for (std::size_t index = 0; index < rope.frequencies.size(); ++index) {
    slow_down(rope.frequencies[index], factor, (static_cast<double>(index) - start) / ramp);
  }

  const auto gain = [&](double strength) {
    return factor <= 1 ? 1 : 0.1 * strength * std::log(factor) + 1;
  };
  const double strength = settings["mscale"].number_or(0, 0, max_setting);
  const double base_strength = settings["mscale_all_dim"].number_or(0, 0, max_setting);
  const double usual =
      strength > 0 && base_strength > 0 ? gain(strength) / gain(base_strength) : gain(1);
  rope.magnitude =
      static_cast<float>(settings["attention_factor"].number_or(usual, 0, max_setting));
  rope.score_gain = static_cast<float>(gain(base_strength) * gain(base_strength));
  rope.context = std::max(rope.context, original_context * factor);
}

/// Divides each frequency by a factor of its own, from one of two lists.
void scale_longrope(Rope& rope, const JsonField& settings, double original_context) {
  const auto divided = [&](const JsonField& factors) {
    if (factors.size() != rope.frequencies.size()) {
      factors.reject(fmt::format("has {} entries for {} frequencies", factors.size(),
                                 rope.frequencies.size()));
    }
    std::vector<float> frequencies = rope.frequencies;
    for (std::size_t index = 0; index < frequencies.size(); ++index) {
      frequencies[index] /= static_cast<float>(factors.at(index).number(1e-9, max_setting));
    }
    return frequencies;
  };
  rope.long_frequencies = divided(settings["long_factor"]);
  rope.frequencies = divided(settings["short_factor"]);
  rope.short_context = static_cast<int>(std::min(original_context, rope.context));
  const double factor =
      settings["factor"].number_or(rope.context / original_context, 0, max_setting);
  const double usual =
      factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(original_context));
  rope.magnitude =
      static_cast<float>(settings["attention_factor"].number_or(usual, 0, max_setting));
}

/// Everything in this object changes the rotation, so a key that we do not know cannot be harmless.
void refuse_unknown_keys(const JsonField& settings) {
  for (const std::string& key : settings.keys()) {
    const bool is_read =
        is_among(key, {"attention_factor", "beta_fast", "beta_slow", "factor", "high_freq_factor",
                       "long_factor", "low_freq_factor", "mscale", "mscale_all_dim",
                       "original_max_position_embeddings", "partial_rotary_factor", "rope_theta",
                       "rope_type", "short_factor", "truncate", "type"});
    // The first two concern only images, and the last only dynamic scaling.
    const bool is_idle = is_among(key, {"mrope_interleaved", "mrope_section", "finetuned"});
    if (!is_read && !is_idle && settings[key].present()) {
      settings[key].reject("is not supported");
    }
  }
}

/// Where a config has two such values, transformers takes the outer one and vLLM the inner.
void refuse_two_contexts(const JsonField& file, double original_context) {
  const JsonField outer = file["original_max_position_embeddings"];
  if (outer.number_or(original_context, 1, max_setting) != original_context) {
    outer.reject(fmt::format("differs from the {} among the settings of RoPE", original_context));
  }
}

}  // namespace

Rope read_rope(const JsonField& file, int head_size, int positions, const RopeDefaults& defaults) {
  const JsonField usual = JsonField::parse(defaults.scaling, "the usual RoPE");
  const JsonField all = file["rope_parameters"];
  const JsonField own = defaults.part != nullptr ? all[defaults.part] : all;
  const JsonField settings =
      (defaults.is_scaled ? file["rope_scaling"].or_else(own).or_else(all) : own).or_else(usual);
  refuse_unknown_keys(settings);
  const auto setting = [&](const char* key) {
    return settings[key].or_else(own[key]).or_else(file[key]);
  };
  const JsonField share_field = setting("partial_rotary_factor");
  const double share = share_field.number_or(defaults.rotated_share, 0, 1);
  if (share != 1 && !defaults.may_be_partial) {
    share_field.reject("is not 1, which is not supported");
  }
  const auto size = static_cast<int>(head_size * share);
  if (size < 2 || size % 2 != 0) {
    share_field.reject(fmt::format("leaves {} features to rotate, which make no pairs", size));
  }

  const JsonField theta_field = defaults.part != nullptr
                                    ? own["rope_theta"].or_else(file[defaults.theta_key])
                                    : setting("rope_theta");
  const double theta = theta_field.number_or(defaults.theta, 1.001, max_setting);
  Rope rope{.context = static_cast<double>(positions)};
  for (int index = 0; index < size; index += 2) {
    // In fp32, as in training: position times frequency magnifies any difference.
    const float exponent = static_cast<float>(index) / static_cast<float>(size);
    rope.frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }

  const double original_context =
      setting("original_max_position_embeddings").number_or(positions, 1, max_setting);
  const JsonField type_field = settings["rope_type"].or_else(settings["type"]);
  const std::string type = type_field.string_or("default");
  if (type != "default" && type != "linear") {
    refuse_two_contexts(file, original_context);
  }
  if (defaults.is_longrope && is_among(type, {"longrope", "su", "yarn"})) {
    scale_longrope(rope, settings,
                   setting("original_max_position_embeddings").number_or(4096, 2, max_setting));
  } else if (type == "linear") {
    for (float& frequency : rope.frequencies) {
      slow_down(frequency, read_factor(settings), 1);
    }
  } else if (type == "llama3") {
    scale_llama3(rope, settings, original_context);
  } else if (type == "yarn") {
    scale_yarn(rope, settings, original_context, theta);
    if (!defaults.yarn_has_gain && !settings["attention_factor"].present() && !own.present()) {
      rope.magnitude = 1;
    }
  } else if (type != "default") {
    type_field.reject(fmt::format("'{}' is not supported; these are: default, linear, llama3, yarn",
                                  printable(type)));
  }
  return rope;
}

}  // namespace infersweep::model
