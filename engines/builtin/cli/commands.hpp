#pragma once

#include "bench/bench.hpp"
#include "bench/steps.hpp"
#include "engine_cli/model_setup.hpp"
#include "link/heartbeat.hpp"
#include "ranks/launcher.hpp"
#include "server/api.hpp"
#include "server/http_server.hpp"

namespace infersweep::engine_cli {

/// A router takes these from its workers.
struct TextFlags {
  std::string chat_format = "auto";
  std::string chat_template;  ///< It is Jinja source, which replaces the model's own template.
  /// "none" leaves out the checkpoint's sampling defaults.
  std::string generation_config = "auto";
  server::ParserNames parsers;
};

struct ServeFlags {
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string served_model_name;
  std::string api_key;
  bool allows_no_key = false;
  TextFlags text;
  server::HttpLimits http_limits;
  int open_sequences = server::default_open_sequences;

  std::string role = "server";
  int peer_port = 0;
  double heartbeat_seconds = link::default_heartbeat_seconds;

  int nodes = 1;
  int node = 0;
  std::string front_address;
  std::vector<std::string> command_line;  ///< Ranks are started with it too.

  // Only a rank has these.
  std::string rank_of;
  int rank = 0;
};

int serve(const ModelFlags& model_flags, const ServeFlags& flags);
int run_rank(ModelFlags model_flags, const ServeFlags& flags, const ranks::Layout& layout);

/// The workers' URLs.
struct RouteFlags {
  std::vector<std::string> prefill;
  std::vector<std::string> decode;
  std::vector<std::string> aggregated;
};

int route(const ServeFlags& flags, const RouteFlags& workers);

/// `format` is "table" or "json".
int run_bench(const ModelFlags& model_flags, const bench::Workload& workload,
              const std::string& format);

struct StepFlags {
  bench::StepPlan plan;
  int layers = 0;  ///< Only this many of the last layers are loaded. 0 means all.
  std::string format = "table";
};

int run_steps(ModelFlags model_flags, const StepFlags& flags);

struct PerplexityFlags {
  std::string text_file;
  int window = 512;
  std::string format = "table";
};

int run_perplexity(const ModelFlags& model_flags, const PerplexityFlags& flags);

struct CheckFlags {
  std::string model;     ///< This model's shape is timed. Empty means one that suits the device.
  int input_length = 0;  ///< 0 means a length that suits the device.
  std::string only;      ///< The names of the op cases must hold this text.
  std::vector<std::string> stages;  ///< If it is empty, all run that suit the device.
  std::string format = "table";
};

int run_check(DeviceFlags device_flags, const CheckFlags& flags);
/// Returns 1 for a model that the engine cannot run, unless `format` is "json".
int run_inspect(const ModelFlags& flags, const std::string& format);

int run_doctor(const std::string& format);

}  // namespace infersweep::engine_cli
