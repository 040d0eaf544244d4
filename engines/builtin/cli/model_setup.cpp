#include "engine_cli/model_setup.hpp"

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "core/version.hpp"
#include "engine_cli/kernel_choice.hpp"
#include "kernels/coded_rows.hpp"
#include "kernels/tracing_device.hpp"
#include "model/own_head.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "server/text_interface.hpp"
#include "weights/stored_format.hpp"

namespace infersweep::engine_cli {
namespace {

model::Options for_rank(model::Options options, const kernels::Device& device,
                        const kernels::Comm* comm) {
  if (options.max_step_tokens == 0) {
    options.max_step_tokens = device.info().step_tokens;
  }
  options.rank = comm != nullptr ? comm->rank() : 0;
  return options;
}

const char* slot_contents(const model::Capacity& capacity) {
  return capacity.window_pages > 0 ? "sliding windows" : "recurrent state";
}

/// The types that products take their inputs in.
std::string arithmetic_of(const model::Capacity& capacity, const kernels::DeviceInfo& device) {
  if (capacity.precision == kernels::WeightFormat::int8 && device.quantises_inputs) {
    return "int8";
  }
  std::vector<std::string> types = {"bf16"};
  for (const kernels::WeightFormat format : capacity.narrowed) {
    if (std::ranges::count(device.narrow_formats, format) +
            std::ranges::count(device.narrow_expert_formats, format) >
        0) {
      types.emplace_back(name_of(format));
    }
  }
  return join(types, "+");
}

}  // namespace

std::unique_ptr<kernels::Device> device_for(const ModelFlags& flags, int index) {
  std::unique_ptr<kernels::Device> device = open_device(flags.device, index);
  if (flags.profile_folder.empty()) {
    return device;
  }
  return std::make_unique<kernels::TracingDevice>(std::move(device));
}

text::ModelSource open_source(const std::string& model, const std::string& revision,
                              StatusLine& status) {
  return {model, revision, text::HubSettings::from_environment(),
          [&status](std::string_view progress) { status.show(progress); }};
}

ModelSetup::ModelSetup(const ModelFlags& flags, const Adjustment& adjust)
    : ModelSetup(flags, {device_for(flags), nullptr, 1}, adjust) {}

ModelSetup::ModelSetup(const ModelFlags& flags, Team team, const Adjustment& adjust)
    : flags_(resolved(flags)),
      status_(progress_log_seconds),
      device_(std::move(team.device)),
      comm_(team.comm),
      neighbours_(team.neighbours),
      gpu_(team.gpu),
      machine_ranks_(team.machine_ranks),
      source_(open_source(flags_.model, flags_.revision, status_)),
      config_(config_for(flags_, source_)),
      options_(adjust(for_rank(flags_.options, *device_, comm_))) {
  if (!flags_.draft_model.empty()) {
    draft_source_.emplace(open_source(flags_.draft_model, "", status_));
    draft_config_ = model::load_config(*draft_source_);
  }
  plan();
  if (flags_.fp4_format != "auto" && flags_.fp4_format != name_of(capacity_.precision)) {
    fail("--fp4-format is {}, but the weights would be {}", flags_.fp4_format,
         name_of(capacity_.precision));
  }
}

void ModelSetup::plan() {
  if (const std::uint64_t bytes = options_.host_cache_bytes * machine_ranks_;
      bytes > available_memory()) {
    fail("--kv-offloading-size needs {} of this machine's memory, and {} is available",
         format_bytes(bytes), format_bytes(available_memory()));
  }
  if (draft_config_) {
    draft_plan_.emplace(*draft_config_, config_, options_, *device_);
    options_.companion = draft_plan_->companion();
  }
  capacity_ =
      model::plan_capacity(config_, options_, *device_, device_->available_bytes() / neighbours_);
  if (const std::uint64_t memory = available_memory(); capacity_.offloaded_bytes > memory) {
    fail("the offloaded experts need {} of host memory, and {} is available",
         format_bytes(capacity_.offloaded_bytes), format_bytes(memory));
  }
  if (comm_ != nullptr) {
    agree_on_limits(capacity_, *comm_, *device_);
  }
}

void ModelSetup::log(std::string_view line) {
  if (options_.rank == 0) {
    status_.print(line);
  }
}

void ModelSetup::log_limits() {
  if (options_.max_length == 0 && capacity_.max_length < config_.usual_context()) {
    log(fmt::format("note: the KV cache limits requests to {} of the model's {} tokens",
                    capacity_.max_length, config_.trained_context));
  }
  if (const int context = config_.rope.short_context; context > 0) {
    log(config_.rope.is_long_at(capacity_.max_length)
            ? fmt::format("note: since --max-model-len is over {}, shorter requests take the "
                          "model's RoPE for long contexts too",
                          context)
            : fmt::format(
                  "note: a --max-model-len over {} would take the model's RoPE for long contexts",
                  context));
  }
  if (const int sequences = capacity_.max_sequences * options_.topology.groups();
      sequences < options_.max_sequences) {
    log(fmt::format("note: memory holds the {} of only {} sequences at once, not {}",
                    slot_contents(capacity_), sequences, options_.max_sequences));
  }
}

std::unique_ptr<weights::TensorSource> ModelSetup::open_weights(text::ModelSource& source) const {
  return flags_.synthetic() ? weights::make_synthetic(flags_.seed)
                            : weights::open_checkpoint(source);
}

/// Only the weights show this, so the plan that was made from the config is made again. Every rank
/// reads the same checkpoint, and so takes part.
void ModelSetup::follow_own_heads(weights::TensorSource& weights,
                                  weights::TensorSource* draft_weights) {
  const auto unties = [&](model::Config& config, weights::TensorSource& source,
                          const std::string& name) {
    if (!has_own_head_despite_tie(config, source)) {
      return false;
    }
    log(fmt::format(
        "note: the config.json of {} ties the head to the embedding, but the checkpoint has a "
        "different lm_head, which is used",
        name));
    config.tied_embedding = false;
    return true;
  };
  const bool untied_model = unties(config_, weights, flags_.model);
  const bool untied_draft =
      draft_config_ && unties(*draft_config_, *draft_weights, flags_.draft_model);
  if (untied_model || untied_draft) {
    plan();
  }
}

void ModelSetup::note_rounding() {
  if (flags_.synthetic() || config_.quantization.is_declared()) {
    return;
  }
  const std::string stored = weights::stored_format_of(source_);
  if (stored == "fp32" || capacity_.precision != kernels::WeightFormat::bf16) {
    quantised_from_ = stored;
    log(fmt::format(
        "note: the checkpoint's {} weights are quantised at load to {}, by rounding without "
        "calibration",
        stored, name_of(capacity_.precision)));
  }
}

/// This comes before the weights are loaded, while the GPU still has room for another process.
void ModelSetup::tune() {
  if (!flags_.device.tunes()) {
    return;
  }
  std::vector<tuning::Request> requests = {tuning::request_for(config_, capacity_, *device_)};
  if (draft_plan_) {
    requests.push_back(tuning::request_for(draft_plan_->config(),
                                           draft_plan_->capacity_beside(capacity_), *device_));
  }
  chosen_ = choose_kernels(flags_.device, gpu_, *device_, requests,
                           [&](std::string_view line) { log(line); });
}

model::Model& ModelSetup::load() {
  const auto weights = open_weights(source_);
  const auto draft_weights = draft_source_ ? open_weights(*draft_source_) : nullptr;
  follow_own_heads(*weights, draft_weights.get());
  const std::string team =
      comm_ != nullptr ? fmt::format("{} ranks with {}, each on ", comm_->ranks(), comm_->library())
                       : "";
  log(fmt::format("{}: {}, {:.1f}M parameters, {} {}weights, on {}{}", flags_.model,
                  config_.model_type, static_cast<double>(capacity_.parameters) / 1e6,
                  name_of(capacity_.precision), flags_.synthetic() ? "SYNTHETIC " : "", team,
                  summarise(device_->info())));
  log_limits();
  note_rounding();
  tune();
  release_free_memory();
  const double start = monotonic_seconds();
  if (options_.offload) {
    host_ =
        open_device({.cpu_kernels = flags_.device.cpu_kernels, .threads = flags_.device.threads});
  }
  model_ = std::make_unique<model::Model>(config_, capacity_, *weights, *device_,
                                          model::Partners{comm_, host_.get()});
  if (draft_plan_) {
    draft_device_ = device_->sibling();
    draft_model_ = std::make_unique<model::Model>(draft_plan_->config(),
                                                  draft_plan_->capacity_beside(capacity_),
                                                  *draft_weights, *draft_device_);
  }
  // Loading may wait far longer for another rank than any step, so the deadline starts after it.
  model_->read_logits(0);
  device_->set_deadline(flags_.step_timeout);
  log(fmt::format("loaded {} in {:.2f} s; the KV cache holds {} tokens in {}",
                  format_bytes(capacity_.weight_bytes), monotonic_seconds() - start,
                  capacity_.pages * capacity_.page_tokens, format_bytes(capacity_.kv_cache_bytes)));
  if (capacity_.snapshots > 0) {
    log(fmt::format("the prefix cache keeps {} snapshots of {}", capacity_.snapshots,
                    slot_contents(capacity_)));
  }
  if (capacity_.host_pages > 0) {
    log(fmt::format(
        "host memory holds {} more tokens{}", capacity_.host_pages * capacity_.page_tokens,
        capacity_.snapshots > 0 ? fmt::format(" and {} more snapshots", capacity_.host_snapshots)
                                : ""));
  }
  if (flags_.acceptance_length > 0) {
    log(fmt::format(
        "note: the acceptance length is forced to {}, so the output is not the model's own",
        flags_.acceptance_length));
  }
  if (options_.offload) {
    log(fmt::format(
        "{} of experts are in host memory, and {} slots hold {}; {:.0f}% of the misses are copied",
        format_bytes(capacity_.offloaded_bytes), capacity_.expert_slots,
        format_bytes(capacity_.expert_slots * capacity_.expert_slot_bytes),
        100 * model_->miss_choice().copied_share));
  }
  return *model_;
}

std::function<void(bool)> ModelSetup::profiler() const {
  auto* tracer = dynamic_cast<kernels::TracingDevice*>(device_.get());
  if (tracer == nullptr) {
    return {};
  }
  const fs::path folder = flags_.profile_folder;
  make_folder(folder);
  const std::string suffix = comm_ != nullptr ? fmt::format("-rank{}", comm_->rank()) : "";
  return [=](bool is_on) {
    if (is_on) {
      tracer->start();
    } else {
      write_file(folder / fmt::format("trace-{:.6f}{}.json", unix_seconds(), suffix),
                 tracer->stop());
    }
  };
}

Json ModelSetup::describe_options() const {
  const model::Topology& topology = options_.topology;
  Json facts = {{"tensor_parallel_size", topology.ranks},
                {"expert_parallel_size", topology.expert_groups},
                {"dp_attention", topology.splits_sequences},
                {"speculative_method", flags_.speculative_method},
                {"prefix_caching", capacity_.caches_prefixes}};
  if (comm_ != nullptr) {
    facts["collectives"] = comm_->library();
  }
  if (capacity_.draft_tokens > 0) {
    facts["num_speculative_tokens"] = capacity_.draft_tokens;
  }
  if (flags_.acceptance_length > 0) {
    facts["synthetic_acceptance_length"] = flags_.acceptance_length;
  }
  if (capacity_.snapshots > 0) {
    facts["state_snapshots"] = capacity_.snapshots;
  }
  if (capacity_.host_pages > 0) {
    facts.update({{"kv_offloading_size", flags_.host_cache_gib},
                  {"host_cache_tokens", std::int64_t{capacity_.host_pages} * capacity_.page_tokens *
                                            topology.groups()}});
  }
  if (draft_source_) {
    facts.update(
        {{"draft_model", flags_.draft_model}, {"draft_revision", draft_source_->commit()}});
  }
  if (options_.offload) {
    const model::MissChoice& choice = model_->miss_choice();
    facts.update({{"offloaded_bytes", capacity_.offloaded_bytes},
                  {"expert_slots", capacity_.expert_slots},
                  {"expert_copy_share", choice.copied_share}});
    if (choice.measured) {
      facts.update({{"expert_copy_gb_s", choice.measured->copying / 1e9},
                    {"expert_cpu_gb_s", choice.measured->computing / 1e9}});
    }
  }
  return facts;
}

Json ModelSetup::describe() const {
  Json formats = Json::object();
  for (const auto& [format, parameters] : capacity_.formats) {
    formats[name_of(format)] = parameters;
  }
  Json facts = {
      {"version", version()},
      {"commit", source_commit()},
      {"model", flags_.model},
      {"revision", source_.commit().empty() ? Json() : Json(source_.commit())},
      {"weights", flags_.synthetic() ? "synthetic" : "real"},
      {"weights_fingerprint", fmt::format("{:016x}", model_->fingerprint())},
      {"precision", model::precision_name(capacity_.precision)},
      {"weight_formats", formats},
      {"kv_cache_dtype", capacity_.cache_format == kernels::CacheFormat::fp8 ? "fp8" : "bf16"},
      {"arithmetic", arithmetic_of(capacity_, device_->info())},
      {"parameters", capacity_.parameters}};
  if (!quantised_from_.empty()) {
    facts["quantised_at_load"] = quantised_from_;
  }
  facts.update(engine_cli::describe(flags_.device, device_->info()));
  add_choices(chosen_, facts);
  facts.update({{"weight_bytes", capacity_.weight_bytes},
                {"kv_cache_bytes", capacity_.kv_cache_bytes},
                {"state_bytes", capacity_.state_bytes},
                {"max_num_seqs", capacity_.max_sequences * options_.topology.groups()}});
  facts.update(describe_options());
  if (capacity_.widened > 0) {
    facts["fallbacks"].push_back(fmt::format(
        "rank {} holds {} quantised weights as bf16, since its shard cuts their groups of scales",
        options_.rank, capacity_.widened));
  }
  return facts;
}

int download(const ModelFlags& flags) {
  StatusLine status(progress_log_seconds);
  text::ModelSource source = open_source(flags.model, flags.revision, status);
  server::load_text_interface(source, model::load_config(source), false, "auto");
  weights::open_checkpoint(source);
  fmt::print("{}\n", source.folder().string());
  return 0;
}

}  // namespace infersweep::engine_cli
