#include "load/benchmark.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "load/file_prompts.hpp"
#include "load/output_counts.hpp"
#include "load/prometheus.hpp"
#include "load/refusals.hpp"
#include "load/replay_validity.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::load {
namespace {

constexpr int default_prompts = 1000;

/// Seeds stay below 2^53, which any reader of JSON keeps exactly.
constexpr std::uint64_t seed_mask = (std::uint64_t{1} << 53U) - 1;

int prompt_count(const LoadOptions& options) {
  return options.prompts ? options.number_of(*options.prompts) : default_prompts;
}

}  // namespace

int streams_for(const LoadOptions& options) {
  if (options.is_trace()) {
    check_connection_limit(options.concurrency.value_or(1));
    return options.concurrency.value_or(1);
  }
  const int requests = std::max(prompt_count(options), options.number_of(options.warm_ups));
  const int unlimited = options.rate ? std::min(requests, most_streams()) : requests;
  const int streams = std::min(requests, options.concurrency.value_or(unlimited));
  check_connection_limit(streams);
  return streams;
}

Benchmark::Benchmark(LoadOptions options, const ModelText& model, PromptLedger& ledger,
                     std::uint64_t prompt_seed, const traces::Dataset* dataset)
    : options_(std::move(options)),
      model_(model),
      ledger_(ledger),
      prompt_seed_(options_.prompt_seed.value_or(prompt_seed & seed_mask)),
      server_(Server::from(options_)),
      as_text_(server_.chat || options_.prompt_form == "text") {
  if (server_.chat) {
    calls_for_fall_back_ = options_.has_lanes() ? nullptr : refuses_max_tokens;
  } else if (options_.prompt_form == "auto") {
    calls_for_fall_back_ = refuses_token_ids;
  }
  if (dataset != nullptr) {
    // Two jobs on one server may have one seed, and the second would find its prompts cached.
    while (!ledger_.add(prompt_seed_)) {
      prompt_seed_ = random_bits(prompt_seed_, 0) & seed_mask;
    }
    traces_.emplace(*dataset, options_, model_, server_, prompt_seed_);
    is_timed_ = true;
  } else if (options_.has_file_prompts()) {
    is_timed_ = check_file_prompts(file_.emplace(options_.dataset_path), options_, server_.chat);
  }
  const int usual = streams_for(options_);
  const auto streams = static_cast<int>(std::min<std::int64_t>(wanted_streams(), most_streams()));
  // A replay's streams are mostly spare, so they do not decide the threads.
  client_.emplace(server_, options_.deadlines, streams,
                  options_.threads.value_or(
                      usual_threads(is_timed_ ? options_.concurrency.value_or(1) : usual)));
}

std::int64_t Benchmark::wanted_streams() const {
  if (options_.has_lanes()) {
    return traces_->most_in_flight();
  }
  std::int64_t requests = prompt_count(options_);
  if (traces_) {
    requests = traces_->most_in_flight();
  } else if (file_ && is_timed_) {
    requests = static_cast<std::int64_t>(file_->size());
  }
  requests = std::max<std::int64_t>(requests, options_.number_of(options_.warm_ups));
  return std::min<std::int64_t>(requests, options_.concurrency.value_or(max_requests));
}

LengthDraw Benchmark::workload(int requests, std::uint32_t seed) const {
  return {options_.input_length, options_.output_length, options_.range_ratio, requests, seed};
}

RequestBatch Benchmark::random_batch(const LengthDraw& workload, std::uint64_t seed) {
  if (!random_) {
    random_.emplace(model_, server_, options_, as_text_, random_bits(prompt_seed_, 0));
    if (!random_->overhead()) {
      notes_.emplace_back("nothing can count the prompts' tokens, so their lengths are not exact");
    }
  }
  return random_->make(workload, seed, ledger_);
}

RequestBatch Benchmark::measured_batch() {
  const std::uint32_t seed = options_.seed.value_or(0);
  RequestBatch batch;
  if (traces_) {
    batch = traces_->arrivals(as_text_);
  } else if (file_) {
    const auto count = options_.prompts ? std::optional(prompt_count(options_)) : std::nullopt;
    FileBatch read =
        read_file_prompts(*file_, count, model_, server_, options_, as_text_, prompt_seed_);
    batch = std::move(read.batch);
    repeats_prompts_ = read.repeats_prompts;
    notes_.insert(notes_.end(), read.notes.begin(), read.notes.end());
  } else {
    batch = random_batch(workload(prompt_count(options_), seed), random_bits(prompt_seed_, 1));
  }
  if (contains(options_.extra_body, R"("tools")") || contains(options_.extra_body, R"("stop")")) {
    for (Request& request : batch.requests) {
      request.has_tools_or_stop = true;
    }
  }
  if (options_.rate) {
    schedule_arrivals(batch.requests, *options_.rate, options_.burstiness, seed);
  }
  batch.keep =
      options_.save_detailed || batch.keep == Keep::text ? Keep::text : Keep::text_without_usage;
  return batch;
}

Measurement Benchmark::send(RequestBatch& batch, const OnProgress& on_progress) {
  throw_if_interrupted();
  batch.stops_if = calls_for_fall_back_;
  return client_->send(batch, on_progress);
}

bool Benchmark::falls_back(const Measurement& measurement) {
  const std::vector<Record>& records = measurement.records;
  if (records.empty() || calls_for_fall_back_ == nullptr) {
    return false;
  }
  if (!std::ranges::all_of(records, std::exchange(calls_for_fall_back_, nullptr)) ||
      interrupted()) {
    return false;
  }
  if (server_.chat) {
    notes_ = {fmt::format("requests had max_completion_tokens, since max_tokens got {}",
                          records.front().error)};
    options_.uses_max_completion_tokens = true;
  } else {
    notes_ = {fmt::format("prompts went as text, since token ids got {}", records.front().error)};
    as_text_ = true;
  }
  random_.reset();
  return true;
}

Measurement Benchmark::warm_up_lanes(const OnProgress& on_progress) {
  Measurement measurement = traces_->warm_up_lanes(*client_, on_progress);
  warm_ups_ = measurement.records;
  measurement.planned_requests -=
      static_cast<int>(std::erase_if(measurement.records, overflows_context));
  why_lanes_are_cold_ = measurement.cut_short;
  return measurement;
}

Measurement Benchmark::warm_up(const OnProgress& on_progress) {
  const int requests = options_.number_of(options_.warm_ups);
  Measurement measurement;
  if (options_.has_lanes()) {
    measurement = warm_up_lanes(on_progress);
  } else if (requests > 0) {
    do {
      RequestBatch batch = random_batch(workload(requests, options_.seed.value_or(0) + 1),
                                        random_bits(prompt_seed_, 2));
      measurement = send(batch, on_progress);
    } while (falls_back(measurement));
    warm_ups_ = options_.scenario.is_agentic() ? measurement.records : std::vector<Record>();
  }
  if (const std::string failures = describe_failures(measurement); !failures.empty()) {
    notes_.push_back("in the warm-up, " + failures);
  }
  return measurement;
}

void Benchmark::account_for_outputs(std::span<Record> records, bool streams_reasoning,
                                    const Server& engine) {
  const text::Tokenizer* tokenizer = model_.tokenizer.get();
  estimate_outputs(records, tokenizer, options_.ignore_eos);
  const auto count_marked = [&] {
    return std::ranges::count_if(records, &Record::has_unstreamed_tokens);
  };
  const std::ptrdiff_t marked_by_events = count_marked();
  if (server_.chat) {
    check_chat_outputs(records, tokenizer, streams_reasoning);
  } else if (std::ranges::any_of(records, needs_text_check) && !interrupted() &&
             !streams_all_reasoning(engine, options_)) {
    check_completion_outputs(records, tokenizer);
  }
  if (tokenizer == nullptr && count_marked() > marked_by_events) {
    notes_.emplace_back(
        "the tokens in the replies' text were estimated; if the server hides none, --tokenizer "
        "will bring TTFT and TPOT back");
  }
}

void Benchmark::judge_measurement(MeasuredLoad& measured) {
  Measurement& measurement = measured.measurement;
  measurement.is_short_of_files = measurement.streams < wanted_streams();
  if (file_ || traces_) {
    measured.dataset_fingerprint = file_ ? file_->fingerprint() : traces_->fingerprint();
  }
  Validity of_replay;
  const bool has_sessions = std::ranges::any_of(
      measurement.records, [](const Record& record) { return record.request.after.has_value(); });
  if (is_timed_ || has_sessions || options_.scenario.is_agentic()) {
    ReplayFacts& facts = measured.replay.emplace(ReplayFacts{.warm_ups = std::move(warm_ups_)});
    if (traces_) {
      traces_->describe(facts, notes_);
    }
    measured.warm_ups =
        options_.has_lanes() ? static_cast<int>(facts.warm_ups.size()) : measured.warm_ups;
    of_replay = settle_replay(measurement, facts, options_);
  }
  Validity& validity = measured.validity = judge(measurement, options_);
  validity.faults.insert(validity.faults.begin(), of_replay.faults.begin(), of_replay.faults.end());
  validity.notes.insert(validity.notes.begin(), of_replay.notes.begin(), of_replay.notes.end());
}

MeasuredLoad Benchmark::measure(const OnProgress& on_progress, power::Meter* meter,
                                const std::vector<Server>& workers) {
  if (!why_lanes_are_cold_.empty()) {
    throw_if_interrupted();
    fail("the warm-up was cut short: {}", why_lanes_are_cold_);
  }
  const auto call_profiler = [&](const char* path) {
    if (options_.profile && !interrupted() && !server_.accepts(path)) {
      notes_.push_back(fmt::format("the server did not accept {}", path));
    }
  };
  MeasuredLoad measured{.warm_ups = options_.number_of(options_.warm_ups),
                        .prompt_seed = prompt_seed_};
  const bool streams_reasoning = server_.chat && streams_all_reasoning(server_, options_);
  do {
    RequestBatch batch = options_.has_lanes() ? RequestBatch() : measured_batch();
    const CacheCounter hits(workers.empty() ? std::vector{server_} : workers);
    call_profiler("/start_profile");
    try {
      if (meter != nullptr) {
        meter->start();
      }
    } catch (const std::runtime_error& error) {
      meter = nullptr;
      notes_.push_back(fmt::format("no energy figures: {}", error.what()));
    }
    measured.measurement = options_.has_lanes()
                               ? client_->send(traces_->measured_lanes(), on_progress)
                               : send(batch, on_progress);
    measured.power = meter != nullptr ? std::optional(meter->stop()) : std::nullopt;
    call_profiler("/stop_profile");
    // A gateway may fill in a 0 for a report that it did not get.
    const auto reports_hits = [](const Record& record) { return record.cached_tokens > 0; };
    // After an interrupt nothing more can be asked, and what was measured must still be kept.
    if (!interrupted() && any_succeeded(measured.measurement) &&
        std::ranges::none_of(measured.measurement.records, reports_hits)) {
      measured.measurement.from_metrics = hits.growth();
    }
  } while (falls_back(measured.measurement));

  measured.repeated_prompts = repeats_prompts_;
  measured.prompts_were_text = as_text_ || (file_ && !options_.chat_template);
  account_for_outputs(measured.measurement.records, streams_reasoning,
                      workers.empty() ? server_ : workers.front());
  judge_measurement(measured);
  if (measured.power && !measured.power->problem.empty()) {
    notes_.push_back("no energy figures: " + measured.power->problem);
  }
  if (server_.is_on_loopback()) {
    notes_.emplace_back("the load generator shares this machine's cores with the server");
  }
  measured.validity.notes.insert(measured.validity.notes.end(), notes_.begin(), notes_.end());
  return measured;
}

}  // namespace infersweep::load
