#include "weights/quantization.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "text/regex.hpp"

namespace infersweep::weights {
namespace {

constexpr const char* every_module = "*";

/// Lists name a multimodal model's text modules with this part or without it.
constexpr std::string_view text_part = "language_model.";

[[noreturn]] void refuse(const JsonField& field, std::string_view known) {
  field.reject(fmt::format("is {}, which is not supported; this engine reads {}",
                           field.present() ? printable(field.text()) : "missing", known));
}

void require_integer(const JsonField& field, int wanted) {
  if (field.int32_or(wanted, -1, 1 << 20) != wanted) {
    refuse(field, std::to_string(wanted));
  }
}

void require_blocks(const JsonField& field) {
  if (field.integers(0, 1 << 20) != std::vector{fp8_block, fp8_block}) {
    refuse(field, fmt::format("blocks of {0} by {0}", fp8_block));
  }
}

const Encoding& modelopt_encoding(const JsonField& scheme) {
  const std::string algorithm = scheme["quant_algo"].string_or("");
  if (algorithm == "FP8") {
    return encodings::fp8_tensor;
  }
  if (algorithm == "FP8_PER_CHANNEL_PER_TOKEN") {
    return encodings::fp8_channel;
  }
  if (algorithm == "MXFP8") {
    return encodings::mxfp8;
  }
  if (algorithm != "NVFP4" && algorithm != "W4A16_NVFP4") {
    refuse(scheme["quant_algo"], "FP8, FP8_PER_CHANNEL_PER_TOKEN, MXFP8, NVFP4 and W4A16_NVFP4");
  }
  require_integer(scheme["group_size"], scale_group(kernels::WeightFormat::nvfp4));
  return encodings::nvfp4_modelopt;
}

Scheme modelopt_scheme(const JsonField& scheme) {
  return {&modelopt_encoding(scheme), !scheme["quant_algo"].string().starts_with("W4A16")};
}

const Encoding& compressed_integer_encoding(const JsonField& scheme, const JsonField& format) {
  require_integer(scheme["num_bits"], 4);
  if (format.string_or("") != "pack-quantized") {
    refuse(format, "integers that are pack-quantized");
  }
  if (!scheme["symmetric"].boolean_or(true)) {
    refuse(scheme["symmetric"], "symmetric integers, which have no zero points");
  }
  if (scheme["strategy"].string_or("group") != "group") {
    refuse(scheme["strategy"], "integers by group");
  }
  if (scheme["dynamic"].boolean_or(false)) {
    refuse(scheme["dynamic"], "weights with stored scales");
  }
  if (!is_among(scheme["scale_dtype"].plain(), {"", "torch.bfloat16"})) {
    refuse(scheme["scale_dtype"], "integers with scales in bf16");
  }
  // The other orders change which columns share a scale.
  if (!is_among(scheme["actorder"].plain(), {"", "false", "weight", "static"})) {
    refuse(scheme["actorder"], "groups of adjacent columns");
  }
  for (const Encoding& encoding : encodings::int4_compressed) {
    if (scheme["group_size"].plain() == std::to_string(encoding.group_columns())) {
      return encoding;
    }
  }
  refuse(scheme["group_size"], "32, 64 and 128");
}

const Encoding& compressed_encoding(const JsonField& scheme, const JsonField& format) {
  if (!scheme.present()) {
    return encodings::plain;
  }
  if (scheme["type"].string_or("") == "int") {
    return compressed_integer_encoding(scheme, format);
  }
  if (scheme["type"].string_or("") != "float") {
    refuse(scheme["type"], "float and int weights");
  }
  if (!is_among(format.string_or(""), {"float-quantized", "naive-quantized", "mixed-precision",
                                       "nvfp4-pack-quantized", "mxfp4-pack-quantized"})) {
    refuse(format, "float-quantized, nvfp4-pack-quantized and mxfp4-pack-quantized");
  }
  const std::string strategy = scheme["strategy"].string_or("");
  if (scheme["num_bits"].int32(1, 64) == 4) {
    const Encoding& encoding =
        strategy == "tensor_group" ? encodings::nvfp4_compressed : encodings::mxfp4_compressed;
    require_integer(scheme["group_size"], scale_group(encoding.format));
    return encoding;
  }
  require_integer(scheme["num_bits"], 8);
  if (strategy == "block") {
    require_blocks(scheme["block_structure"]);
    return encodings::fp8_blocks;
  }
  if (strategy != "tensor" && strategy != "channel") {
    refuse(scheme["strategy"], "FP8 by tensor, channel or block");
  }
  return strategy == "tensor" ? encodings::fp8_tensor : encodings::fp8_channel;
}

Scheme compressed_scheme(const JsonField& group, const JsonField& format) {
  const Encoding& encoding = compressed_encoding(group["weights"], format);
  if (encoding.format == kernels::WeightFormat::int4 && group["input_activations"].present()) {
    refuse(group["input_activations"], "INT4 weights only with inputs in bf16");
  }
  const int input_bits = group["input_activations"]["num_bits"].int32_or(16, 1, 64);
  return {&encoding, input_bits == (is_fp4(encoding.format) ? 4 : 8)};
}

const Encoding& quark_encoding(const JsonField& scheme) {
  if (!scheme.present()) {
    return encodings::plain;
  }
  if (scheme.is_array()) {
    scheme.reject("has several stages, which is not supported");
  }
  const std::string type = scheme["dtype"].string_or("");
  const std::string grid = scheme["qscheme"].string_or("");
  if (type == "fp4") {
    if (grid != "per_group") {
      refuse(scheme["qscheme"], "fp4 per_group");
    }
    if (scheme["scale_format"].string_or("") != "e8m0") {
      refuse(scheme["scale_format"], "e8m0");
    }
    require_integer(scheme["group_size"], scale_group(kernels::WeightFormat::mxfp4));
    return encodings::mxfp4_quark;
  }
  if (type != "fp8_e4m3") {
    refuse(scheme["dtype"], "fp8_e4m3 and fp4");
  }
  if (grid == "per_block") {
    require_blocks(scheme["block_size"]);
    return encodings::fp8_blocks;
  }
  if (grid != "per_tensor" && grid != "per_channel") {
    refuse(scheme["qscheme"], "FP8 per_tensor, per_channel or per_block");
  }
  if (grid == "per_tensor") {
    return encodings::fp8_tensor;
  }
  // Scales by column would have the right shape for a square matrix.
  require_integer(scheme["ch_axis"], 0);
  return encodings::fp8_channel;
}

Scheme quark_scheme(const JsonField& layer) {
  const Encoding& encoding = quark_encoding(layer["weight"]);
  const JsonField inputs = layer["input_tensors"];
  return {&encoding, !inputs.is_array() && inputs["dtype"].string_or("") ==
                                               layer["weight"]["dtype"].string_or("none")};
}

/// These store weights that are right only if the activations are transformed as well.
void refuse_transforms(const JsonField& settings) {
  for (const char* key : {"transform_config", "sparsity_config"}) {
    if (!settings[key].keys().empty() && settings[key]["format"].string_or("") != "dense") {
      settings[key].reject("is set, which is not supported");
    }
  }
  for (const JsonField& algorithm : settings["algo_config"].items()) {
    if (is_among(algorithm["name"].string_or(""), {"rotation", "quarot"})) {
      algorithm["name"].reject("asks for rotations, which are not supported");
    }
  }
}

}  // namespace

/// A pattern is "re:" and a regular expression, or it has wildcards, or else it is some whole parts
/// of a name: "mlp.experts" covers all experts, and "mlp.gate" does not cover "mlp.gate_proj".
std::function<bool(const Quantization::Name&)> Quantization::matcher(const std::string& pattern) {
  if (pattern.starts_with("re:")) {
    return [regex = text::Regex("^(?:" + pattern.substr(3) + ")")](const Name& module) {
      bool found = false;
      const auto note = [&](std::string_view /*piece*/, bool matched) { found |= matched; };
      regex.cut(module.whole, note);
      regex.cut(module.plain, note);
      return found;
    };
  }
  // GLM's lists call the indexer's head weights by another name.
  const std::string name =
      replace_all(replace_all(pattern, text_part, ""), "indexers_proj", "indexer.weights_proj");
  if (name.find_first_of("*?[") != std::string::npos) {
    return [name](const Name& module) {
      return matches_wildcards(name, module.plain) || matches_wildcards(name + ".*", module.plain);
    };
  }
  return [parts = "." + name + "."](const Name& module) { return contains(module.dotted, parts); };
}

Quantization::Quantization(const JsonField& settings, const Conventions& conventions) {
  refuse_transforms(settings);
  const bool names_algorithm = settings["quant_algo"].present();
  const std::string method = settings["quant_method"].string_or(names_algorithm ? "modelopt" : "");
  if (method == "fp8") {
    read_fp8(settings, conventions);
  } else if (method == "mxfp8") {
    exclude(settings["ignored_layers"]);
    exclude(settings["modules_to_not_convert"]);
    add("lm_head", {});
    add(every_module, {&encodings::mxfp8, /*narrows_inputs=*/true});
  } else if (method.starts_with("modelopt")) {
    read_modelopt(settings["quantization"].or_else(settings));
  } else if (method == "compressed-tensors") {
    read_compressed_tensors(settings, conventions);
  } else if (method == "quark") {
    read_quark(settings);
  } else if (method == "mxfp4") {
    exclude(settings["modules_to_not_convert"]);
    add("mlp.experts", {&encodings::mxfp4_gpt_oss});
  } else {
    refuse(settings["quant_method"], "fp8, modelopt, compressed-tensors, quark, mxfp4 and mxfp8");
  }
  add(every_module, {});
}

bool Quantization::has(kernels::WeightFormat format) const {
  return std::ranges::any_of(
      rules_, [&](const Rule& rule) { return rule.scheme.encoding->format == format; });
}

Scheme Quantization::scheme_of(const std::string& module) const {
  const std::string plain = replace_all(module, text_part, "");
  const Name name{module, plain, "." + plain + "."};
  const auto rule =
      std::ranges::find_if(rules_, [&](const Rule& candidate) { return candidate.applies(name); });
  return rule == rules_.end() ? Scheme() : rule->scheme;
}

void Quantization::add(const std::string& pattern, const Scheme& scheme) {
  rules_.push_back({matcher(pattern), scheme});
}

void Quantization::exclude(const JsonField& patterns) {
  for (const JsonField& pattern : patterns.items()) {
    add(pattern.string(), {});
  }
}

void Quantization::read_fp8(const JsonField& settings, const Conventions& conventions) {
  if (settings["fmt"].string_or("e4m3") != "e4m3") {
    refuse(settings["fmt"], "e4m3");
  }
  exclude(settings["modules_to_not_convert"]);
  exclude(settings["ignored_layers"]);
  add(conventions.is_deepseek_v4 ? "head" : "lm_head", {});  // Whether or not the lists say so.
  // NVIDIA's DeepSeek-V4 replaces the experts, and keeps the rest of the original and its config.
  if (settings["quant_algo"].string_or("") == "MIXED_PRECISION") {
    read_modelopt_layers(settings["quantized_layers"]);
  }
  if (conventions.has_fp4_experts) {
    add("experts", {&encodings::mxfp4_deepseek_v4});
  }
  if (!settings["weight_block_size"].present()) {
    add(every_module, {&encodings::fp8_tensor, /*narrows_inputs=*/true});
    return;
  }
  require_blocks(settings["weight_block_size"]);
  add(every_module, {conventions.is_deepseek_v4 ? &encodings::fp8_blocks_deepseek_v4
                                                : &encodings::fp8_blocks_deepseek,
                     /*narrows_inputs=*/true});
}

void Quantization::read_modelopt(const JsonField& settings) {
  exclude(settings["exclude_modules"]);
  exclude(settings["ignore"]);
  if (settings["quant_algo"].string_or("") != "MIXED_PRECISION") {
    add(every_module, modelopt_scheme(settings));
    return;
  }
  read_modelopt_layers(settings["quantized_layers"]);
}

void Quantization::read_modelopt_layers(const JsonField& layers) {
  std::vector<std::string> names = layers.keys();
  if (names.empty()) {
    layers.reject("names no module, although the precision is mixed");
  }
  // Backwards, so that a module comes before the container whose name begins its own.
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    add(name, modelopt_scheme(layers[name]));
  }
}

void Quantization::read_compressed_tensors(const JsonField& settings,
                                           const Conventions& conventions) {
  exclude(settings["ignore"]);
  Scheme of_all_linear;
  for (const std::string& name : settings["config_groups"].keys()) {
    const JsonField group = settings["config_groups"][name];
    const Scheme scheme = compressed_scheme(group, group["format"].or_else(settings["format"]));
    for (const JsonField& target : group["targets"].items()) {
      if (target.string() == "Linear") {
        of_all_linear = scheme;
      } else {
        add(target.string(), scheme);
      }
    }
  }
  // Kimi-K3 has these two in bf16, although its list of ignored modules lacks them.
  if (conventions.has_latent_experts && of_all_linear.encoding == &encodings::mxfp4_compressed) {
    add("routed_expert_down_proj", {});
    add("routed_expert_up_proj", {});
  }
  add(every_module, of_all_linear);
}

void Quantization::read_quark(const JsonField& settings) {
  exclude(settings["exclude"]);
  const JsonField layers = settings["layer_quant_config"];
  std::vector<std::string> patterns = layers.keys();
  // The most specific first.
  std::ranges::sort(patterns, std::greater(),
                    [](const std::string& pattern) { return pattern.size(); });
  for (const std::string& pattern : patterns) {
    add(pattern, quark_scheme(layers[pattern]));
  }
  const JsonField of_all_linear =
      settings["layer_type_quant_config"]["Linear"].or_else(settings["global_quant_config"]);
  add(every_module, quark_scheme(of_all_linear));
}

}  // namespace infersweep::weights
