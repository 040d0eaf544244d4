#pragma once

// Made-up results in InferenceX's format, and a folder in which a user imports them.

#include <map>

#include "../cli/workspace.hpp"

namespace infersweep::testing {

/// The JSON of each member. An empty one is left out.
using Members = std::map<std::string, std::string>;

inline std::string object_of(Members members, const Members& defaults) {
  members.insert(defaults.begin(), defaults.end());
  std::vector<std::string> parts;
  for (const auto& [key, json] : members) {
    if (!json.empty()) {
      parts.push_back(fmt::format("\"{}\": {}", key, json));
    }
  }
  return "{" + join(parts, ", ") + "}";
}

/// A single-node aggregate row of April's form.
inline std::string row(int concurrency, double throughput, Members members = {}) {
  members.insert(
      {{"conc", std::to_string(concurrency)}, {"tput_per_gpu", fmt::format("{}", throughput)}});
  return object_of(members, {{"hw", R"("h200")"},
                             {"image", R"("engine:1")"},
                             {"model", R"("org/M")"},
                             {"infmax_model_prefix", R"("m")"},
                             {"framework", R"("vllm")"},
                             {"precision", R"("fp8")"},
                             {"spec_decoding", R"("none")"},
                             {"disagg", "false"},
                             {"isl", "1024"},
                             {"osl", "1024"},
                             {"is_multinode", "false"},
                             {"tp", "8"},
                             {"ep", "1"},
                             {"dp_attention", R"("false")"},
                             {"median_ttft", "0.3"},
                             {"median_intvty", "50"}});
}

/// For row(): workers of four GPUs each.
inline Members disaggregated(int prefill_workers, int decode_workers, Members members = {}) {
  members.insert({{"is_multinode", "true"},
                  {"disagg", "true"},
                  {"tp", ""},
                  {"ep", ""},
                  {"dp_attention", ""},
                  {"prefill_tp", "4"},
                  {"decode_tp", "4"},
                  {"prefill_num_workers", std::to_string(prefill_workers)},
                  {"decode_num_workers", std::to_string(decode_workers)},
                  {"num_prefill_gpu", std::to_string(4 * prefill_workers)},
                  {"num_decode_gpu", std::to_string(4 * decode_workers)}});
  return members;
}

using Rows = std::vector<std::string>;

inline std::string array_of(const Rows& rows) {
  return "[\n" + join(rows, ",\n") + "\n]\n";
}

/// Five repeats within 1% of `throughput`.
inline Rows repeats(int concurrency, double throughput, const Members& members = {}) {
  Rows rows;
  for (const double factor : {0.99, 0.995, 1.0, 1.005, 1.01}) {
    rows.push_back(row(concurrency, throughput * factor, members));
  }
  return rows;
}

inline Rows operator+(Rows first, const Rows& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// These members of each object, as "1 ok;2 failed;".
inline std::string listed(const JsonField& objects, const std::vector<std::string>& keys) {
  std::string text;
  for (const JsonField& object : objects.items()) {
    std::vector<std::string> values;
    values.reserve(keys.size());
    for (const std::string& key : keys) {
      values.push_back(object[key].is_string() ? object[key].string() : object[key].text());
    }
    text.append(join(values, " ")).append(";");
  }
  return text;
}

struct Ledger : Workspace {
  Finished call(Arguments argv) const {
    argv.insert(argv.begin(), "infersweep");
    return run(argv);
  }

  /// Its standard output. It must succeed.
  std::string output(const Arguments& argv) const {
    const Finished finished = call(argv);
    INFO(finished.errors);
    REQUIRE(finished.code == 0);
    return finished.output;
  }

  JsonField json(Arguments argv) const {
    argv.insert(argv.end(), {"--format", "json"});
    return JsonField::parse(output(argv), "the output");
  }

  void ingest(const std::string& name, const Rows& rows, Arguments flags = {}) const {
    flags.insert(flags.begin(),
                 {"ingest", folder.write("rows.json", array_of(rows)), "--name", name});
    output(flags);
  }

  [[nodiscard]] std::string verdicts(const std::string& base, const std::string& head) const {
    return listed(json({"compare", base, head}), {"conc", "verdict"});
  }
};

}  // namespace infersweep::testing
