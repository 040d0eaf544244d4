#include "ingest/client_labels.hpp"

#include <algorithm>
#include <climits>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::ingest {
namespace {

const std::vector<std::string> label_keys = {"hw",
                                             "precision",
                                             "tp",
                                             "pp",
                                             "ep",
                                             "dp_attention",
                                             "framework",
                                             "model",
                                             "isl",
                                             "osl",
                                             "conc",
                                             "image",
                                             "weights",
                                             "random_range_ratio",
                                             "spec_decoding",
                                             "variant",
                                             "num_prompts"};

/// SGLang names a method, of which only some say what the precision is.
std::string precision_of(const JsonField& server) {
  const std::string method = server["quantization"].plain();
  for (const char* precision : {"fp4", "fp8", "int8"}) {
    if (contains(method, precision)) {
      return precision;
    }
  }
  // Even a stated dtype says nothing of a checkpoint that is quantised already.
  return "";
}

}  // namespace

GivenLabels read_given_labels(const std::vector<std::string>& pairs) {
  GivenLabels labels;
  for (const std::string& pair : pairs) {
    const std::size_t sign = pair.find('=');
    const std::string key = pair.substr(0, sign);
    if (sign == std::string::npos || sign + 1 == pair.size() ||
        std::ranges::count(label_keys, key) == 0) {
      fail<UsageError>("--label must be KEY=VALUE with a key among {}, but it is '{}'",
                       join(label_keys, ", "), printable(pair, 100));
    }
    labels[key] = pair.substr(sign + 1);
  }
  return labels;
}

ClientLabels::ClientLabels(const JsonField& result, const GivenLabels& given)
    : result_(result), given_(given) {
  const std::string backend = result["backend"].plain();
  inferred_ = {{"model", result["model_id"].plain()}, {"conc", result["max_concurrency"].plain()}};
  if (backend.starts_with("sglang") || backend.starts_with("vllm")) {
    inferred_["framework"] = backend.substr(0, backend.find('-'));
  } else if (result["endpoint_type"].present()) {
    inferred_["framework"] = "vllm";  // Its client calls its own server "openai" by default.
  }
  if (result["dataset_name"].plain().starts_with("random")) {
    inferred_.insert({{"isl", result["random_input_len"].plain()},
                      {"osl", result["random_output_len"].plain()}});
  }
  if (result["server_info"].is_object()) {
    infer_from_server(result["server_info"]);
  }
}

void ClientLabels::infer_from_server(const JsonField& server) {
  const bool dp_attention = server["enable_dp_attention"].plain() == "true";
  // Plain data parallelism multiplies the GPUs, which a row can only say through its tp.
  if (dp_attention || is_among(server["dp_size"].plain(), {"", "1"})) {
    inferred_["tp"] = server["tp_size"].plain();
  }
  const std::string speculation = to_lower(server["speculative_algorithm"].plain());
  inferred_["model"] = server["served_model_name"].or_else(server["model_path"]).plain();
  inferred_.insert({{"pp", server["pp_size"].plain()},
                    {"ep", server["ep_size"].plain()},
                    {"dp_attention", dp_attention ? "true" : "false"},
                    {"precision", precision_of(server)},
                    {"spec_decoding", speculation == "nextn" ? "mtp" : speculation},
                    {"weights", server["load_format"].plain() == "dummy" ? "synthetic" : ""}});
}

std::string ClientLabels::text(std::string_view key) const {
  if (const auto given = given_.find(key); given != given_.end()) {
    return given->second;
  }
  if (result_[key].present()) {
    return result_[key].plain();
  }
  const auto inferred = inferred_.find(key);
  return inferred == inferred_.end() ? "" : inferred->second;
}

std::optional<int> ClientLabels::whole(std::string_view key) const {
  const std::string label = text(key);
  if (label.empty()) {
    return std::nullopt;
  }
  const std::int64_t number = parse_integer(label).value_or(0);
  if (number < 1 || number > INT_MAX) {
    fail("'{}' must be a positive whole number, not '{}'", key, printable(label, 60));
  }
  return static_cast<int>(number);
}

std::optional<std::int64_t> ClientLabels::requests_sent(std::int64_t completed) const {
  const std::string label = text("num_prompts");
  if (label == "completed") {
    return completed;
  }
  if (label.empty()) {
    return std::nullopt;
  }
  const bool is_multiple = label.ends_with('x');
  const std::int64_t number =
      parse_integer(label.substr(0, label.size() - (is_multiple ? 1 : 0))).value_or(0);
  if (number < 1 || number > INT_MAX) {
    fail("'num_prompts' must be {}, but it is '{}'", num_prompts_forms, printable(label, 60));
  }
  if (!is_multiple) {
    return number;
  }
  const std::optional<int> concurrency = whole("conc");
  if (!concurrency) {
    fail("'num_prompts' is {} the concurrency, but this load had no limit on that", label);
  }
  return number * *concurrency;
}

std::vector<std::string> ClientLabels::missing() const {
  std::vector<std::string> flags;
  for (const auto& [key, example] :
       {std::pair("hw", "GPU"), std::pair("tp", "GPUS"), std::pair("precision", "PRECISION"),
        std::pair("framework", "ENGINE"), std::pair("model", "NAME")}) {
    if (text(key).empty()) {
      flags.push_back(fmt::format("--label {}={}", key, example));
    }
  }
  return flags;
}

}  // namespace infersweep::ingest
