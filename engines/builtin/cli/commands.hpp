#pragma once

#include "bench/bench.hpp"
#include "engine_cli/model_setup.hpp"

namespace infersweep::engine_cli {

struct ServeFlags {
  std::string host = "127.0.0.1";
  int port = 8000;
  std::string served_model_name;
  std::string api_key;
  std::string chat_format = "auto";
};

int serve(const ModelFlags& model_flags, const ServeFlags& flags);

/// `format` is "table" or "json".
int run_bench(ModelFlags model_flags, const bench::Workload& workload, const std::string& format);

}  // namespace infersweep::engine_cli
