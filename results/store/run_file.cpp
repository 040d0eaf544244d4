#include "store/run_file.hpp"

#include <climits>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "inferencex/identity.hpp"
#include "json/json.hpp"

namespace infersweep::results {
namespace {

constexpr int format_version = 1;

}  // namespace

std::string write_run_file(const RunFile& file) {
  std::vector<std::string> plan;
  for (const PlannedPoint& planned : file.plan) {
    ObjectWriter entry;
    entry.add_text("config_key", planned.config_key);
    entry.add_json("point", identity_of(without_secrets(planned.point)));
    plan.push_back(entry.json());
  }
  ObjectWriter out;
  out.add_whole(run_file_key, format_version);
  out.add_text("name", file.run.name);
  out.add_text("branch", file.run.branch);
  out.add_text("commit", file.run.commit);
  out.add_text("state", file.run.state);
  out.add_text("started_at", file.run.started_at);
  out.add_text("ended_at", file.run.ended_at);
  out.add_json("plan", "[\n" + join(plan, ",\n") + "\n]");
  return out.json() + "\n";
}

RunFile read_run_file(std::string_view json) {
  const JsonField root = JsonField::parse(json, "the run");
  if (root[run_file_key].int32(1, INT_MAX) > format_version) {
    fail("a newer infersweep wrote this file");
  }
  RunFile file{.run = {.name = root["name"].string(),
                       .branch = root["branch"].string_or(""),
                       .commit = root["commit"].string_or(""),
                       .state = root["state"].string(),
                       .started_at = root["started_at"].string(),
                       .ended_at = root["ended_at"].string_or("")}};
  for (const JsonField& entry : root["plan"].items()) {
    file.plan.push_back({read_point(entry["point"].text()), entry["config_key"].string()});
  }
  return file;
}

}  // namespace infersweep::results
