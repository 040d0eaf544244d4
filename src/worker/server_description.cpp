#include "worker/server_description.hpp"

#include <climits>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "inferencex/result_row.hpp"

namespace infersweep::sweep {
namespace {

constexpr int most_ranks = 1 << 15;

std::optional<int> size_in(const JsonField& field) {
  return field.present() ? std::optional(field.int32(0, most_ranks)) : std::nullopt;
}

ReportedSizes sizes_of_ours(const JsonField& worker, const JsonField& count) {
  const JsonField dp_attention = worker["dp_attention"];
  return {.tp = size_in(worker["tensor_parallel_size"]),
          .ep = size_in(worker["expert_parallel_size"]),
          .dp_attention =
              dp_attention.present() ? std::optional(dp_attention.plain() == "true") : std::nullopt,
          .workers = size_in(count)};
}

ServerDescription read_description(const JsonField& answer) {
  ServerDescription server{.json = answer.text(),
                           .device = answer["device"].plain(),
                           .device_name = answer["device_name"].plain(),
                           .pci_addresses = answer["pci_addresses"].plain_items(),
                           .is_emulated = answer["emulated"].plain() == "true",
                           .fallbacks = answer["fallbacks"].plain_items(),
                           .precision = answer["precision"].plain(),
                           .quantised_from = answer[results::quantised_key].plain(),
                           .has_no_cache = answer["prefix_caching"].plain() == "false" ||
                                           answer["disable_radix_cache"].plain() == "true"};
  std::erase(server.pci_addresses, "");
  if (!server.precision.empty()) {  // Only our engine gives one.
    server.weights = answer["weights"].plain();
    server.kv_cache_dtype = answer["kv_cache_dtype"].plain();
    server.spec_decoding = answer["speculative_method"].plain();
    server.forced_acceptance = answer["synthetic_acceptance_length"].number_or(0, 0, 1e6);
    const JsonField prefiller =
        answer["prefill"].or_else(answer);  // Decode workers do not offload.
    server.kv_offloading =
        prefiller["kv_offloading_size"].number_or(0, 0, 1e9) > 0 ? "dram" : "none";
    server.disaggregated = answer["prefill"].present();
    server.sizes = sizes_of_ours(answer, answer["decode_workers"]);
    server.prefill = sizes_of_ours(answer["prefill"], answer["prefill_workers"]);
  }
  return server;
}

/// `arguments` are those that SGLang was started with.
ServerDescription read_sglang(const JsonField& arguments) {
  ServerDescription server = read_description(arguments);
  server.quantization = arguments["quantization"].plain();
  if (!arguments["tp_size"].present()) {
    return server;
  }
  const bool has_dp_attention = arguments["enable_dp_attention"].boolean_or(false);
  const int replicas = has_dp_attention ? 1 : arguments["dp_size"].int32_or(1, 1, most_ranks);
  server.sizes = {arguments["tp_size"].int32(1, most_ranks) * replicas,
                  size_in(arguments["pp_size"]), size_in(arguments["ep_size"]), has_dp_attention};
  server.weights = arguments["load_format"].plain() == "dummy" ? "synthetic" : "real";
  server.speculative_algorithm = arguments["speculative_algorithm"].plain();
  server.spec_decoding = server.speculative_algorithm.empty() ? "none" : "";
  return server;
}

}  // namespace

ServerDescription describe_by_recipe(const load::Server& front, const load::Server& worker,
                                     const recipes::Service& service) {
  std::optional<JsonField> answer =
      service.describe_path.empty() ? std::nullopt : worker.ask(service.describe_path);
  // A worker of ours tells only of itself, and its router of all. Dynamo's tells nothing.
  if (answer ? (*answer)["role"].is_string()
             : !service.describe_path.empty() && front.root != worker.root) {
    answer = front.ask(service.describe_path);
  }
  if (answer && service.version_key.empty()) {
    return read_description(*answer);
  }
  for (const std::string_view key : split(service.version_key, '/')) {
    answer = answer && answer->is_object() ? std::optional((*answer)[key]) : std::nullopt;
  }
  if (answer && answer->is_string()) {
    return {to_text({{"version", answer->string()}})};
  }
  return {};  // Routers and older engines lack the route.
}

std::optional<ServerDescription> describe_running(const load::Server& server,
                                                  const std::string& framework) {
  if (const auto answer = framework == builtin_framework ? server.ask("/version") : std::nullopt) {
    return read_description(*answer);
  }
  if (const auto answer = framework == "sglang" ? server.ask("/server_info") : std::nullopt) {
    return read_sglang(*answer);
  }
  // The file that it names can be read only on its own machine.
  const bool is_llama = framework == "llama.cpp" && server.is_on_loopback();
  if (const auto answer = is_llama ? server.ask("/props") : std::nullopt) {
    return ServerDescription{.model_file = (*answer)["model_path"].plain()};
  }
  return std::nullopt;
}

int count_in(const std::string& text, const plan::ProbeCount& count) {
  const auto is_wanted = [&](const JsonField& item) {
    return std::ranges::all_of(count.where, [&](const auto& test) {
      return std::ranges::count(test.second, item[test.first].plain()) > 0;
    });
  };
  try {
    JsonField field = JsonField::parse(text, "an answer");
    for (const std::string_view key : split(count.at, '/')) {
      field = key.empty() ? field : field[key];
    }
    return field.is_array() ? static_cast<int>(std::ranges::count_if(field.items(), is_wanted))
                            : field.int32(0, INT_MAX);
  } catch (const Error&) {
    return 0;
  }
}

std::string complaint_in(const std::string& body) {
  try {
    return JsonField::parse(body, "the reply")["error"]["message"].string();
  } catch (const Error&) {
    return "";
  }
}

}  // namespace infersweep::sweep
