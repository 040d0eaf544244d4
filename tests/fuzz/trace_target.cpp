// A file of traces, from its reading to the end of a play.

#include <cmath>

#include "fuzz/target.hpp"
#include "load/lane.hpp"
#include "traces/context.hpp"
#include "traces/dataset.hpp"

namespace infersweep::fuzz {
namespace {

void play(const traces::TracePlan& plan, load::Lane lane) {
  lane.restart_clock(1);
  while (!lane.has_ended()) {
    const double due = lane.next_due();
    expect(std::isfinite(due), "a lane with nothing in flight has a turn due");
    const auto [agent, turn] = lane.start_next(due);
    traces::Context context(plan, agent);
    context.move_to(turn);
    expect(context.filler_tokens() >= 0, "a prompt's blocks fit its length");
    lane.finish(agent, due);
  }
}

void take_traces(std::string_view contents) {
  const LoadOptions options{
      .dataset = contents.starts_with(R"({"timestamp")") ? "mooncake" : "weka",
      .dataset_path = scratch_file("traces.jsonl", contents)};
  const traces::Dataset dataset = traces::read_dataset(options, [](std::string_view) {});
  for (const traces::TracePlan& plan : dataset.trees) {
    play(plan, {plan, 0});
    play(plan, load::Lane::resuming(plan, traces::draw_start_time(plan, 0, 0)));
  }
}

std::vector<std::string> trace_seeds() {
  return {source_file("configs/traces/invented.jsonl"),
          R"({"timestamp":0,"input_length":600,"output_length":2,"hash_ids":[0,1]})"};
}

}  // namespace

Target trace_target() {
  return {"trace", take_traces, trace_seeds};
}

}  // namespace infersweep::fuzz
