#include "launchers/script_finder.hpp"

#include "core/strings.hpp"

namespace infersweep::launchers {
namespace {

constexpr const char* scripts_folder = "benchmarks/single_node/";

}  // namespace

std::string engine_of(const Job& job) {
  const std::string& framework = job.setup.framework;
  if (framework == "trtllm") {
    return "trt";
  }
  return is_among(framework, {"sglang", "vllm", "trt", "atom"}) ? framework : "";
}

Words script_candidates_of(const Job& job, const fs::path& checkout) {
  const Setup& setup = job.setup;
  std::string folder = scripts_folder;
  // Before there were scenarios, all scripts lay in one folder.
  if (job.scenario.is_agentic() || is_folder(checkout / folder / "fixed_seq_len")) {
    folder += job.scenario.is_agentic() ? "agentic/" : "fixed_seq_len/";
  }
  const std::string name = fmt::format("{}_{}_{}", split(setup.model_prefix + "_", '_').front(),
                                       setup.precision, to_lower(hardware_of(setup.runner)));
  // A slash in a config's names must not lead to another folder.
  const std::string start = folder + replace_all(name, "/", "_");
  const char* ending = job.topology.spec_decoding == "mtp" ? "_mtp.sh" : ".sh";
  const std::string engine = engine_of(job);
  Words candidates = {fmt::format("{}_{}{}", start, engine, ending)};
  if (is_among(engine, {"sglang", "vllm"})) {
    candidates.push_back(start + ending);
  }
  return candidates;
}

std::string tuning_name_of(const std::string& script) {
  const fs::path path(script);
  return (path.parent_path().filename() == "agentic" ? "agentic-" : "") + path.stem().string();
}

}  // namespace infersweep::launchers
