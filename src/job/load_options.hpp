#pragma once

// How a server is loaded. One table serves the flags of `bench` and `run`, and `load:` blocks.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/scenario.hpp"

namespace infersweep {

inline constexpr int max_concurrency = 1 << 20;
inline constexpr int max_length = 1 << 23;
inline constexpr int max_parallel_size = 1 << 16;
inline constexpr int max_requests = 10 << 20;

struct RequestCount {
  int number = 0;
  bool per_stream = false;  ///< It is written "4x", for that many times the concurrency.
};

/// Deadlines in seconds. They are generous, since a full queue of long prompts is slow on a CPU.
struct Deadlines {
  double connect = 10;
  double first_token = 1800;
  double stall = 300;           ///< It runs from one token to the next, or to the stream's end.
  double request = 6 * 3600;    ///< It covers the whole of one reply.
  std::optional<double> total;  ///< It covers all the requests of a warm-up or a measurement.
};

/// The shares past which a sample is invalid.
struct Tolerances {
  double failures = 0.05;
  double length_drift = 0.01;
  double cache_hits = 0.01;
  double client_busy = 0.9;
  double overflows = 0.01;  ///< A replay's requests may be too long for the server's context.
  double send_lag = 0.1;    ///< It is not a share, but the seconds of a replay's 99th percentile.
};

/// AgentX measures for this long, and takes a run under a quarter of it for a trial.
inline constexpr double usual_replay_seconds = 3600;
inline constexpr int mooncake_block_tokens = 512;

/// How recorded traffic is played. Times are in seconds, and the defaults are AgentX's.
struct ReplayOptions {
  std::optional<double> duration;  ///< No request is sent after it.
  double speed = 1;                ///< Recorded pauses are divided by it.
  double grace = 30;               ///< A lane's reply may come this long after the duration.
  double lane_idle_limit = 300;
  double idle_limit = 10;  ///< It is for all lanes together.
  std::optional<int> block_tokens;
  std::optional<int> longest_context;
  std::vector<std::string> session_headers;  ///< These carry a session's id.
  bool multi_turn = false;
};

/// The defaults are those of `bench`.
struct LoadOptions {
  std::string backend = "vllm";
  std::string base_url;  ///< Empty means `host` and `port`.
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string endpoint;  ///< Empty means the back end's usual route.
  std::string api_key;
  std::vector<std::string> headers;  ///< Each is "Name: value", and no name comes twice.
  double ready_seconds = 0;          ///< `bench` waits this long for the server to come up.
  std::string model;
  std::string served_model_name;
  std::vector<std::string> lora_modules;
  std::string tokenizer;
  bool skips_tokenizer = false;

  std::string dataset = "random";
  std::string dataset_path;
  int input_length = 1024;
  int output_length = 128;
  bool lengths_are_limits = false;  ///< They bind a file's prompts too, as the server has no room.
  double range_ratio = 1;
  int prefix_length = 0;
  int prefixes = 1;
  std::optional<int> file_output_length;
  bool keeps_file_order = false;
  bool never_repeats = false;  ///< A file with too few prompts gives fewer requests.
  std::string prompt_form = "auto";
  bool chat_template = false;
  bool deepseek_v4_encoder = false;  ///< It takes the place of the model's own template.
  bool skips_chat_template = false;
  bool ignore_eos = false;
  std::optional<int> logprobs;
  std::string extra_body;  ///< It is a JSON object, or empty.
  /// These request fields have flags of their own, such as top_p. The values are JSON.
  std::map<std::string, std::string> request_fields;
  bool uses_max_completion_tokens = false;  ///< Requests have that field in place of max_tokens.
  std::optional<std::uint32_t> seed;
  std::optional<std::uint64_t> prompt_seed;

  std::optional<RequestCount> prompts;
  RequestCount warm_ups;
  std::optional<int> concurrency;
  std::optional<double> rate;  ///< It is in requests a second. Without it the loop is closed.
  double burstiness = 1;
  std::optional<int> threads;
  ReplayOptions replay;
  Deadlines deadlines;
  Tolerances tolerances;
  Scenario scenario;  ///< Only its rules of validity count here.
  bool profile = false;

  std::vector<std::string> metrics = {"ttft", "tpot", "itl", "e2el"};
  std::vector<double> percentiles = {90, 99, 99.9};
  std::map<std::string, double> goodput;  ///< It has the most milliseconds for each metric.
  std::map<std::string, std::string> metadata;
  bool save_result = false;
  bool save_detailed = false;
  bool quiet = false;
  std::string label;
  std::string result_folder;
  std::string result_file;
  std::string power_sensor;
  std::vector<std::string> power_devices;

  [[nodiscard]] bool is_chat() const;

  /// Returns whether the concurrency counts trees of agents, and not requests.
  [[nodiscard]] bool has_lanes() const { return dataset == "weka"; }

  /// Returns whether the dataset has only lengths, times and block ids, and so no text.
  [[nodiscard]] bool is_trace() const { return has_lanes() || dataset == "mooncake"; }

  [[nodiscard]] bool has_file_prompts() const { return dataset != "random" && !is_trace(); }
  [[nodiscard]] int number_of(RequestCount count) const;
};

using OptionValues = std::vector<std::string>;

struct LoadOption {
  enum class Form { value, flag, list, path };

  std::string name;
  Form form = Form::value;
  std::string help;

  /// Throws an Error that says what was expected. A flag's value is "true" or "false".
  std::function<void(LoadOptions&, const OptionValues&)> set;

  std::string group;  ///< It is its heading in the help.

  /// It says what decides the option in a sweep, if neither `load:` nor a flag of `run` may.
  std::string decided_by;
};

const std::vector<LoadOption>& load_option_table();

/// Options as they were written, by name.
using LoadSettings = std::map<std::string, OptionValues>;

/// Throws, naming the option, for a wrong value.
void apply_settings(const LoadSettings& settings, LoadOptions& options);

void check_together(const LoadOptions& options);

/// An option that is set, and does something only together with another.
struct DependentOption {
  std::string name;
  std::string need;  ///< It is the other option, in words.
  bool is_met = false;
};

std::vector<DependentOption> dependent_options(const LoadOptions& options);

}  // namespace infersweep
