#include "job/load_options.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "job/load_option_forms.hpp"
#include "job/replay_options.hpp"

namespace infersweep {
namespace {

using namespace option_forms;

Table server_options() {
  return {
      value("base-url", "The server, such as https://host:8000",
            [](LoadOptions& options, Text text) {
              // A URL may hold a password, so it is not repeated.
              if (!text.starts_with("http://") && !text.starts_with("https://")) {
                fail("must begin with http:// or https://");
              }
              options.base_url = text;
            }),
      words("host", "In place of a base URL [127.0.0.1]", &LoadOptions::host),
      value("port", "In place of a base URL [8000]",
            [](LoadOptions& options, Text text) { options.port = whole(text, 1, 65535); }),
      value("api-key", "The bearer token [$OPENAI_API_KEY]",
            [](LoadOptions& options, Text text) { options.api_key = text; }),
      words("model", "The model's name, hub id or folder", &LoadOptions::model),
      words("served-model-name", "Its name in requests, if that differs",
            &LoadOptions::served_model_name),
  };
}

Table start_options() {
  return {
      value("ready-check-timeout-sec", "Seconds to wait for the server to come up [0]",
            [](LoadOptions& options, Text text) {
              options.ready_seconds = parse_number(text) == 0.0 ? 0 : seconds(text);
            }),
      flag("skip-tokenizer-init", "Look for no tokenizer", &LoadOptions::skips_tokenizer),
  };
}

Table size_options() {
  const auto set_input_length = [](LoadOptions& options, Text text) {
    options.input_length = whole(text, 1, max_length);
  };
  return {
      value("random-input-len", "Tokens in a prompt [1024]", set_input_length),
      value("random-output-len", "Tokens in an output [128]",
            [](LoadOptions& options, Text text) {
              options.output_length = whole(text, 1, max_length);
            }),
      value("input-len", "vLLM's name for random-input-len", set_input_length),
      value("output-len", "Tokens in each output, of random prompts or a file's",
            [](LoadOptions& options, Text text) {
              options.output_length = whole(text, 1, max_length);
              options.file_output_length = options.output_length;
            }),
      value("max-concurrency",
            "The most requests in flight [no limit], or the lanes of a weka replay [1]",
            [](LoadOptions& options, Text text) {
              options.concurrency = whole(text, 1, max_concurrency);
            }),
  };
}

Table request_options() {
  return {
      value("backend",
            "openai-chat for the chat route; openai, vllm, sglang and the like for completions",
            [](LoadOptions& options, Text text) {
              options.backend =
                  one_of(text, {"openai", "openai-chat", "vllm", "sglang", "tensorrt-llm", "atom",
                                "llama.cpp", "dynamo", "lmdeploy", "scalellm", "builtin"});
            }),
      value("endpoint", "The route [/v1/completions, or /v1/chat/completions]",
            [](LoadOptions& options, Text text) {
              options.endpoint = text.starts_with('/') ? line(text) : "/" + line(text);
            }),
      list("header", "NAME=VALUE or 'NAME: VALUE', to be sent with every request",
           [](LoadOptions& options, const OptionValues& values) {
             options.headers = read_headers(values);
           }),
      words("tokenizer", "A hub id, a folder or a tokenizer.json [the model's]",
            &LoadOptions::tokenizer, Form::path),
      flag("ignore-eos", "Ask the server for every output token", &LoadOptions::ignore_eos),
      flag("use-chat-template", "Put the model's chat template around each prompt",
           &LoadOptions::chat_template),
      flag("skip-chat-template", "Put none there, which is the default",
           &LoadOptions::skips_chat_template),
      flag("dsv4", "As use-chat-template, with DeepSeek-V4's encoder in its thinking mode",
           &LoadOptions::deepseek_v4_encoder),
      value("logprobs", "Ask for this many log-probabilities with each token",
            [](LoadOptions& options, Text text) { options.logprobs = whole(text, 0, 100); }),
      value("best-of", "Only 1, since a server cannot stream the best of several",
            [](LoadOptions&, Text text) { one_of(text, {"1"}); }),
      list("lora-modules", "Adapters, which take turns as the requests' model",
           [](LoadOptions& options, const OptionValues& values) { options.lora_modules = values; }),
      value("lora-assignment", "Only round-robin",
            [](LoadOptions&, Text text) { one_of(text, {"round-robin"}); }),
      flag("profile",
           "Have the engine trace the load; in a sweep, a further one that is not measured",
           &LoadOptions::profile),
      unused("trust-remote-code", Form::flag),
      unused("tokenizer-mode", Form::value),
      unused("random-num-workers", Form::value),
  };
}

Table prompt_options() {
  return {
      value("dataset-name",
            "random, sharegpt, custom for JSON Lines, or weka or mooncake for traces [random]",
            [](LoadOptions& options, Text text) {
              options.dataset =
                  text == "jsonl"
                      ? "custom"
                      : one_of(text, {"random", "sharegpt", "custom", "weka", "mooncake"});
            }),
      words("dataset-path", "The file of prompts; for traces, also a folder or a hub id",
            &LoadOptions::dataset_path, Form::path),
      value("random-range-ratio", "Lengths run from this share of their value up to it",
            [](LoadOptions& options, Text text) { options.range_ratio = number(text, 0, 1); }),
      value("random-prefix-len", "Tokens of a shared prefix, on top of each prompt's own [0]",
            [](LoadOptions& options, Text text) {
              options.prefix_length = whole(text, 0, max_length);
            }),
      value(
          "random-prefix-count", "How many different prefixes take turns [1]",
          [](LoadOptions& options, Text text) { options.prefixes = whole(text, 1, max_requests); }),
      value("sharegpt-output-len", "Tokens in each output, whatever the file says",
            [](LoadOptions& options, Text text) {
              options.file_output_length = whole(text, 1, max_length);
            }),
      value("custom-output-len", "The same for a custom file alone; -1 keeps the file's lengths",
            [](LoadOptions& options, Text text) {
              const auto length =
                  text == "-1" ? std::nullopt : std::optional(whole(text, 1, max_length));
              if (options.dataset == "custom" && !options.file_output_length) {
                options.file_output_length = length;
              }
            }),
      flag("disable-shuffle", "Keep ShareGPT in its order", &LoadOptions::keeps_file_order),
      flag("no-oversample", "Send fewer requests if a file has too few prompts",
           &LoadOptions::never_repeats),
      value("prompt-form", "ids, text, or auto: ids unless the server refuses them [auto]",
            [](LoadOptions& options, Text text) {
              options.prompt_form = one_of(text, {"auto", "ids", "text"});
            }),
      value("seed", "Fixes the lengths, the arrivals and the prompts",
            [](LoadOptions& options, Text text) {
              options.seed = whole<std::uint32_t>(text, 0, UINT32_MAX);
            }),
      value("prompt-seed", "Sends the prompts of an earlier result again",
            [](LoadOptions& options, Text text) {
              options.prompt_seed = whole<std::uint64_t>(text, 0, INT64_MAX);
            }),
  };
}

Table pacing_options() {
  return {
      value("num-prompts", "Measured requests: a number, or a multiple of the concurrency as in 4x",
            [](LoadOptions& options, Text text) { options.prompts = request_count(text, 1); }),
      value("num-warmups", "Requests that are sent first and not measured, likewise",
            [](LoadOptions& options, Text text) { options.warm_ups = request_count(text, 0); }),
      value("request-rate", "Arrivals a second [inf: a closed loop]",
            [](LoadOptions& options, Text text) {
              const double rate = number(text, 1e-4, infinity);
              options.rate = std::isinf(rate) ? std::nullopt : std::optional(rate);
            }),
      value("burstiness", "The gamma shape of arrivals: 1 is Poisson, and inf is even [1]",
            [](LoadOptions& options, Text text) {
              options.burstiness = number(text, 1e-3, infinity);
            }),
      value("client-threads", "Threads that send and read [by the streams and the cores]",
            [](LoadOptions& options, Text text) { options.threads = whole(text, 1, 256); }),
  };
}

Table deadline_options() {
  return {
      value("connect-timeout", "Seconds for a connection [10]",
            [](LoadOptions& options, Text text) { options.deadlines.connect = seconds(text); }),
      value("first-token-timeout", "Seconds for a request's first token [1800]",
            [](LoadOptions& options, Text text) { options.deadlines.first_token = seconds(text); }),
      value("stall-timeout", "Seconds for each further token [300]",
            [](LoadOptions& options, Text text) { options.deadlines.stall = seconds(text); }),
      value("request-timeout", "Seconds for a whole reply [21600]",
            [](LoadOptions& options, Text text) { options.deadlines.request = seconds(text); }),
      value("total-timeout", "Seconds for all requests together [none]",
            [](LoadOptions& options, Text text) { options.deadlines.total = seconds(text); }),
  };
}

Table verdict_options() {
  return {
      value("max-failure-rate", "The share of requests that may fail [0.05]",
            [](LoadOptions& options, Text text) {
              options.tolerances.failures = number(text, 0, 1);
            }),
      value("max-length-drift", "The share by which token counts may be off [0.01]",
            [](LoadOptions& options, Text text) {
              options.tolerances.length_drift = number(text, 0, 1);
            }),
      value("max-cache-hit-rate", "The share of unshared prompt tokens that may be cached [0.01]",
            [](LoadOptions& options, Text text) {
              options.tolerances.cache_hits = number(text, 0, 1);
            }),
      value("max-client-busy", "The share of the time that a client thread may be busy [0.9]",
            [](LoadOptions& options, Text text) {
              options.tolerances.client_busy = number(text, 0, 1);
            }),
  };
}

Table metric_options() {
  return {
      list("percentile-metrics", "Which latencies to report [ttft,tpot,itl,e2el]",
           [](LoadOptions& options, const OptionValues& values) {
             options.metrics.clear();
             for (Text item : items_of(values)) {
               options.metrics.push_back(one_of(item, LoadOptions().metrics));
             }
           }),
      list("metric-percentiles", "Which of their percentiles [90,99,99.9]",
           [](LoadOptions& options, const OptionValues& values) {
             options.percentiles.clear();
             for (Text item : items_of(values)) {
               options.percentiles.push_back(number(item, 0, 100));
             }
           }),
      list("goodput", "Milliseconds that a good request keeps to: ttft:500 tpot:50 e2el:9000",
           [](LoadOptions& options, const OptionValues& values) {
             for (Text item : items_of(values)) {
               const auto [metric, limit] = cut_at(item, ':', "METRIC:MILLISECONDS");
               options.goodput[one_of(metric, {"ttft", "tpot", "e2el"})] = number(limit, 0, 1e12);
             }
           }),
      list("metadata", "KEY=VALUE pairs for the result",
           [](LoadOptions& options, const OptionValues& values) {
             for (Text item : values) {
               const auto [key, text] = cut_at(item, '=', "KEY=VALUE");
               if (key.ends_with("_ms")) {
                 expected("a key that cannot be taken for a latency", key);
               }
               options.metadata[key] = text;
             }
           }),
      flag("save-detailed", "Put each request's timings and text in the result too",
           &LoadOptions::save_detailed),
  };
}

Table output_options() {
  return {
      flag("save-result", "Write the result and each request's record", &LoadOptions::save_result),
      words("label", "Goes into the result, and begins its name", &LoadOptions::label),
      words("result-dir", "Their folder [the working one]", &LoadOptions::result_folder),
      words("result-filename", "The result's name [from the back end, model and time]",
            &LoadOptions::result_file),
      flag("disable-tqdm", "Show no progress", &LoadOptions::quiet),
  };
}

Table power_options() {
  return {
      value("power-sensor", "Measure this machine's energy with nvml, amd-smi or rapl",
            [](LoadOptions& options, Text text) {
              options.power_sensor = one_of(text, {"nvml", "amd-smi", "rapl"});
            }),
      list("power-devices", "The server's GPUs, by index, UUID or PCI address",
           [](LoadOptions& options, const OptionValues& values) {
             options.power_devices = items_of(values);
           }),
  };
}

Table make_table() {
  Table table;
  const auto add = [&](const char* group, const Table& part, const char* decided_by = "") {
    for (const LoadOption& option : part) {
      table.push_back(option);
      table.back().group = group;
      table.back().decided_by = decided_by;
    }
  };
  add("Server", server_options(), "the entry's model and recipe");
  // A server that is running already may know the entry's model by a name that nothing can guess.
  std::ranges::find(table, "served-model-name", &LoadOption::name)->decided_by.clear();
  add("Start", start_options(), "the entry's model and --startup-timeout");
  add("Size", size_options(), "the entry's lengths and concurrencies");
  add("Requests", request_options());
  add("Request fields", request_field_options());
  add("Prompts", prompt_options());
  add("Pacing", pacing_options());
  add("Replay", replay_options());
  add("Deadlines", deadline_options());
  add("Validity", verdict_options());
  add("Metrics", metric_options());
  add("Output", output_options(), "--out, where every result is saved");
  add("Energy", power_options(), "the job's devices");
  return table;
}

}  // namespace

bool LoadOptions::is_chat() const {
  return backend == "openai-chat" || endpoint.ends_with("chat/completions");
}

int LoadOptions::number_of(RequestCount count) const {
  if (count.per_stream && !concurrency) {
    fail("{}x is a multiple of the concurrency, so it needs max-concurrency", count.number);
  }
  const std::int64_t number = std::int64_t{count.number} * (count.per_stream ? *concurrency : 1);
  if (number > max_requests) {
    fail("{} requests are past the limit of {}", number, max_requests);
  }
  return static_cast<int>(number);
}

const std::vector<LoadOption>& load_option_table() {
  static const Table table = make_table();
  return table;
}

void apply_settings(const LoadSettings& settings, LoadOptions& options) {
  if (const auto dataset = settings.find("dataset-name"); dataset != settings.end()) {
    adopt_trace_defaults(dataset->second.at(0), options);
  }
  for (const LoadOption& option : load_option_table()) {
    if (const auto given = settings.find(option.name); given != settings.end()) {
      try {
        option.set(options, given->second);
      } catch (const Error& error) {
        fail("'{}' {}", option.name, error.what());
      }
    }
  }
  // An entry's `use-chat-template: false` must be able to undo a tuning's `dsv4`.
  if (options.deepseek_v4_encoder && !settings.contains("use-chat-template")) {
    options.chat_template = true;
  }
  merge_request_fields(options);
}

std::vector<DependentOption> dependent_options(const LoadOptions& options) {
  std::vector<DependentOption> found;
  if (options.burstiness != 1) {
    found.push_back({"burstiness", "a 'request-rate'", options.rate.has_value()});
  }
  if (options.prefixes != 1) {
    found.push_back({"random-prefix-count", "a 'random-prefix-len'", options.prefix_length > 0});
  }
  if (options.file_output_length && options.file_output_length != options.output_length) {
    found.push_back({"sharegpt-output-len", "a file of prompts", options.has_file_prompts()});
  }
  add_dependent_replay_options(options, found);
  return found;
}

void check_together(const LoadOptions& options) {
  if ((options.dataset == "random") != options.dataset_path.empty()) {
    fail(
        "'dataset-path' goes with a 'dataset-name' of sharegpt, custom, weka or mooncake, and "
        "those need it");
  }
  check_replay_options(options);
  if (options.dataset != "random" && options.prefix_length > 0) {
    fail("'random-prefix-len' is only for random prompts");
  }
  if (options.is_chat() && options.prompt_form == "ids") {
    fail("the chat route takes no token ids, so 'prompt-form' cannot be ids");
  }
  if (options.skips_chat_template && options.chat_template) {
    fail("'skip-chat-template' contradicts 'use-chat-template' and 'dsv4'");
  }
  if (options.skips_tokenizer && !options.tokenizer.empty()) {
    fail("'skip-tokenizer-init' contradicts 'tokenizer'");
  }
  const bool reads_gpus = options.power_sensor == "nvml" || options.power_sensor == "amd-smi";
  if (reads_gpus == options.power_devices.empty()) {
    fail("'power-devices' goes with a 'power-sensor' of nvml or amd-smi, and those need it");
  }
}

}  // namespace infersweep
