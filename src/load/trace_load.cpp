#include "load/trace_load.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "load/arrivals.hpp"
#include "load/token_words.hpp"

namespace infersweep::load {

TraceLoad::TraceLoad(const traces::Dataset& dataset, const LoadOptions& options,
                     const ModelText& model, const Server& server, std::uint64_t seed)
    : options_(options),
      model_(model),
      server_(server),
      seed_(seed),
      dataset_(dataset),
      context_tokens_(server.listed_model().context_tokens) {}

std::int64_t TraceLoad::most_in_flight() const {
  std::int64_t agents = 0;
  for (const traces::TracePlan& plan : dataset_.trees) {
    agents = std::max<std::int64_t>(agents, std::ssize(plan.agents));
  }
  return options_.has_lanes() ? agents * options_.concurrency.value_or(1)
                              : std::ssize(dataset_.arrivals);
}

BlockText TraceLoad::make_text(bool as_text) const {
  if (!as_text) {
    return BlockText(to_vector(model_.plain_tokens(),
                               [](text::Token token) { return fmt::format("{},", token); }));
  }
  PromptCounter counter(model_, server_, options_);
  return BlockText::of_words(single_token_words(model_, counter));
}

Measurement TraceLoad::warm_up_lanes(Client& client, const OnProgress& on_progress) {
  lanes_.emplace(dataset_.trees, make_text(true), server_, options_, seed_);
  lanes_->begin(LaneSource::Phase::priming);
  Measurement all = client.send(*lanes_, on_progress);
  if (all.cut_short.empty()) {
    lanes_->begin(LaneSource::Phase::warming_up);
    Measurement more = client.send(*lanes_, on_progress);
    std::ranges::move(more.records, std::back_inserter(all.records));
    all.planned_requests += more.planned_requests;
    all.cut_short = more.cut_short;
  }
  return all;
}

RequestSource& TraceLoad::measured_lanes() {
  lanes_.value().begin(LaneSource::Phase::measuring);
  return *lanes_;
}

RequestBatch TraceLoad::arrivals(bool as_text) {
  return batch_of_arrivals(dataset_.arrivals, arrivals_text_.emplace(make_text(as_text)), as_text,
                           server_, options_, seed_);
}

void TraceLoad::describe(ReplayFacts& facts, std::vector<std::string>& notes) const {
  const std::string& path = options_.dataset_path;
  const bool is_public = !dataset_.commit.empty();
  // The keys up to the number of entries are those of AgentX's provenance.
  Json source = {{"source_type", is_public ? "public_dataset" : "file"},
                 {"loader", options_.dataset + "_trace"}};
  if (is_public) {
    source["hf_dataset_name"] = path.substr(0, path.find('@'));
  }
  source["num_dataset_entries"] = dataset_.trees.size() + dataset_.arrivals.size();
  if (is_public) {
    source["hf_revision"] = dataset_.commit;
  }
  source["fingerprint"] = fmt::format("{:016x}", dataset_.fingerprint);
  facts.dataset = to_text(source);

  const char* noun = options_.has_lanes() ? "trace" : "request";
  if (dataset_.left_out > 0) {
    facts.remarks.push_back("left out as longer than max-context-length: " +
                            count_of(dataset_.left_out, noun));
  }
  // A short replay may never reach the turns that do not fit.
  if (const std::optional<std::int64_t> context = context_tokens_) {
    const auto too_long =
        std::ranges::count_if(dataset_.trees,
                              [&](const auto& plan) { return plan.longest_context() > *context; }) +
        std::ranges::count_if(dataset_.arrivals, [&](const auto& request) {
          return request.input_tokens + request.output_tokens > *context;
        });
    if (too_long > 0) {
      notes.push_back(fmt::format(
          "the dataset has {} longer than the server's context of {} tokens; max-context-length "
          "would leave such out",
          count_of(too_long, noun), *context));
    }
  }
}

}  // namespace infersweep::load
