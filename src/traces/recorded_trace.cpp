#include "traces/recorded_trace.hpp"

#include <set>

#include "core/strings.hpp"
#include "job/load_options.hpp"
#include "traces/trace_field.hpp"

namespace infersweep::traces {
namespace {

/// It leaves room for a trace whose times are Unix seconds.
constexpr double latest_second = 1e10;
constexpr std::size_t most_requests_in_list = 100'000;

bool is_sub_agent(const TraceField& entry) {
  const TraceField type = entry["type"];
  if (!is_among(type.text(), {"n", "s", "subagent"})) {
    type.reject("must be n, s or subagent");
  }
  return type.text() == "subagent";
}

RecordedRequest read_request(const TraceField& entry, std::size_t place) {
  entry.allow_only({"t", "type", "model", "in", "out", "hash_ids", "api_time", "think_time", "ttft",
                    "stop", "input_types", "output_types"});
  const TraceField seconds = entry["api_time"];
  // A clock that was set back while a request ran gives it a negative time.
  return {.place = place,
          .start = entry["t"].number(0, latest_second),
          .seconds =
              seconds.present() ? std::max(0.0, seconds.number(-latest_second, latest_second)) : 0,
          .model = std::string(entry["model"].text()),
          .input_tokens = entry["in"].whole(0, max_length),
          .output_tokens = entry["out"].whole(0, max_length),
          .blocks = entry["hash_ids"].ids()};
}

int read_system_tokens(const TraceField& owner) {
  int tokens = 0;
  for (const TraceField& field : {owner["tool_tokens"], owner["system_tokens"]}) {
    tokens += field.present() ? field.whole(0, max_length) : 0;
  }
  return tokens;
}

std::vector<TraceField> entries_of(const TraceField& owner) {
  std::vector<TraceField> entries = owner["requests"].items();
  if (entries.size() > most_requests_in_list) {
    owner["requests"].reject(fmt::format("passes the limit of {} entries", most_requests_in_list));
  }
  return entries;
}

RequestList read_sub_agent(const TraceField& entry, std::size_t place) {
  entry.allow_only({"t", "type", "agent_id", "subagent_type", "status", "models", "requests",
                    "duration_ms", "total_tokens", "tool_use_count", "tool_tokens",
                    "system_tokens"});
  RequestList list{.name = std::string(entry["agent_id"].text()),
                   .place = place,
                   .start = entry["t"].number(0, latest_second),
                   .system_tokens = read_system_tokens(entry)};
  list.end = list.start;
  for (const TraceField& inner : entries_of(entry)) {
    if (is_sub_agent(inner)) {
      inner.reject("is a sub-agent within a sub-agent, which the format does not have");
    }
    RecordedRequest request = read_request(inner, list.requests.size());
    // Some recorders count from the sub-agent's start.
    request.start += request.start + time_tolerance < list.start ? list.start : 0;
    list.end = std::max(list.end, request.end());
    list.requests.push_back(std::move(request));
  }
  if (const TraceField duration = entry["duration_ms"]; duration.present()) {
    list.end = list.start + (std::max(0.0, duration.number(-latest_second, latest_second)) / 1000);
  }
  std::ranges::stable_sort(list.requests, {}, &RecordedRequest::start);
  return list;
}

}  // namespace

RecordedTrace read_recorded_trace(const TraceField& object) {
  if (object["input_length"].present()) {
    object["input_length"].reject("belongs to a Mooncake trace; set dataset-name to mooncake");
  }
  object.allow_only({"id", "models", "block_size", "hash_id_scope", "requests", "tool_tokens",
                     "system_tokens", "totals"});
  RecordedTrace trace{.top = {.name = std::string(object["id"].text()),
                              .system_tokens = read_system_tokens(object)}};
  trace.block_tokens = object["block_size"].whole(1, max_length);
  if (object["hash_id_scope"].text() != "local") {
    object["hash_id_scope"].reject("must be local, since traces share no blocks in a replay");
  }
  const std::vector<TraceField> entries = entries_of(object);
  std::set<std::string> names;
  for (std::size_t place = 0; place < entries.size(); ++place) {
    const TraceField& entry = entries[place];
    if (!is_sub_agent(entry)) {
      trace.top.requests.push_back(read_request(entry, place));
    } else if (!names.insert(trace.sub_agents.emplace_back(read_sub_agent(entry, place)).name)
                    .second) {
      entry["agent_id"].reject("is that of an earlier sub-agent");
    }
  }
  if (trace.top.requests.empty()) {
    object["requests"].reject("has no request of the main agent");
  }
  std::ranges::stable_sort(trace.top.requests, {}, &RecordedRequest::start);
  return trace;
}

}  // namespace infersweep::traces
