#pragma once

#include <atomic>

#include "platform/clock.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing {

/// What `infersweep bench --format json` printed.
struct Benched : Finished {
  [[nodiscard]] double number(const std::string& key) const { return json()[key].number(0, 1e18); }

  /// The kinds of fault, with spaces between them.
  [[nodiscard]] std::string faults() const {
    std::vector<std::string> kinds;
    for (const JsonField& fault : json()["invalid_reasons"].items()) {
      kinds.push_back(fault["kind"].string());
    }
    return join(kinds, " ");
  }
};

/// A small load, which `flags` can change. They are separated by spaces.
inline Arguments bench_command(const std::string& url, std::string_view flags) {
  Arguments argv = {"infersweep", "bench", "--base-url", url};
  // A scripted server can answer as fast as any client reads.
  const std::string all = fmt::format(
      "--model m --format json --random-input-len 100 --random-output-len 10 --num-prompts 4 "
      "--max-concurrency 1 --ignore-eos --max-client-busy 1 {}",
      flags);
  for (const std::string_view word : split(trim(all), ' ')) {
    argv.emplace_back(word);
  }
  return argv;
}

inline Benched bench(const std::string& url, std::string_view flags = "",
                     Environment environment = {}) {
  environment["HF_HUB_OFFLINE"] = "1";
  Benched result{run_to_end(bench_command(url, flags), {}, environment)};
  UNSCOPED_INFO(result.errors);
  return result;
}

/// The script sees only the routes that generate.
inline ScriptedServer::Script generating(ScriptedServer::Script script) {
  return [script = std::move(script)](const Exchange& exchange) {
    contains(exchange.request.path, "completions") ? script(exchange) : exchange.reply(404, "{}");
  };
}

inline void answer_well(const Exchange& exchange) {
  exchange.stream_completion();
}

/// An address with a password goes through libcurl, as HTTPS does.
inline std::string url_of(const ScriptedServer& server, bool through_libcurl) {
  return through_libcurl ? replace_all(server.url(), "//", "//user:word@") : server.url();
}

}  // namespace infersweep::testing
