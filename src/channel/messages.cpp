#include "channel/messages.hpp"

#include "core/utf8.hpp"
#include "core/version.hpp"
#include "job/job_json.hpp"
#include "runners/wire.hpp"

namespace infersweep {
INFERSWEEP_ON_THE_WIRE(Trait, name, json)
INFERSWEEP_ON_THE_WIRE(Workload, scenario, range_ratio, traits)
INFERSWEEP_ON_THE_WIRE(Metrics, values)
}  // namespace infersweep

namespace infersweep::plan {

INFERSWEEP_ON_THE_WIRE(Text::Part, kind, value, variable, port)
INFERSWEEP_ON_THE_WIRE(Text, parts)
INFERSWEEP_ON_THE_WIRE(PlannedFlag, name, first_word, end_word, fallbacks)
INFERSWEEP_ON_THE_WIRE(ProbeCount, at, least, where)
INFERSWEEP_ON_THE_WIRE(Probe, kind, path, counts)
INFERSWEEP_ON_THE_WIRE(PlannedProcess, name, image, argv, environment, files, node, gpus, ports,
                       probe, after, setup, help, flags, fits_flags, key_variable, key_flag,
                       open_routes, is_forced_to_loopback, port_counts, sees_all_gpus, mpi_nodes,
                       hardware, step_options)
INFERSWEEP_ON_THE_WIRE(PlannedMount, source, target, options)
INFERSWEEP_ON_THE_WIRE(Origin, name, contents, revision, notes)
INFERSWEEP_ON_THE_WIRE(LaunchPlan, processes, devices, is_elsewhere, load_node, batch_options,
                       mounts, origin)

}  // namespace infersweep::plan

namespace infersweep::runners {

INFERSWEEP_ON_THE_WIRE(Mount, source, target, read_only, tmpfs_options)
INFERSWEEP_ON_THE_WIRE(HardwareSettings, partition, gres, constraint, gpus_per_node, options)
INFERSWEEP_ON_THE_WIRE(SlurmSettings, partition, account, time_limit, gres, memory, options,
                       step_options, max_jobs, poll_seconds, controller_seconds, heartbeat_seconds,
                       hardware, node_lists)
INFERSWEEP_ON_THE_WIRE(SrtSettings, configs, revisions)
INFERSWEEP_ON_THE_WIRE(Settings, entry, device, gpus_per_node, cores, exclusive, program_folder,
                       slurm, container, interface, rdma_devices, mounts, environment, models,
                       images, venvs, script, script_takes, node_name, srt, hardware)
INFERSWEEP_ON_THE_WIRE(Launch, settings, plan, work_folder, log_folder, mounts, inherited, api_key,
                       kernel_choices)

}  // namespace infersweep::runners

namespace infersweep::recipes {

INFERSWEEP_ON_THE_WIRE(Service, process, health_path, describe_path, version_key, metrics_path,
                       series, counter_witness, workers, result_stem, url, needs_model_config,
                       applies_templates, start_up_seconds)

}  // namespace infersweep::recipes

namespace infersweep::eval {

INFERSWEEP_ON_THE_WIRE(Gsm8kOptions, data, examples, shots, limit, max_tokens, thresholds,
                       threshold)

}  // namespace infersweep::eval

namespace infersweep::results {

INFERSWEEP_ON_THE_WIRE(Point, hardware, model, model_prefix, framework, precision, disaggregated,
                       topology, roles, concurrency, workload, weights, variant)
INFERSWEEP_ON_THE_WIRE(Accuracy, status, reason, task, strict, flexible, problems, threshold)
INFERSWEEP_ON_THE_WIRE(Conditions, image, model, recipe_fingerprint, router, kv_transfer,
                       kv_offload, rehearsal, untuned, extrapolated, may_be_cached, quantised_from,
                       contention, failure_class, slo, meets_slo, power_source, replay,
                       reported_weights, accuracy)
INFERSWEEP_ON_THE_WIRE(Provenance, json)
INFERSWEEP_ON_THE_WIRE(Sample, run, config_key, repetition, job_id, attempt, status, phase, reason,
                       log_tail, started_at, seconds, folder, point, metrics, conditions,
                       provenance, source_row, id, key, launch)
INFERSWEEP_ON_THE_WIRE(RequestRow, sent, first_token, last_token, input_tokens, output_tokens,
                       error, scheduled, first_byte, first_answer, ended, requested_input_tokens,
                       requested_output_tokens, cached_tokens)

}  // namespace infersweep::results

namespace infersweep::sweep {

INFERSWEEP_ON_THE_WIRE(JobSpec, job, repetition, eval, folder, resume_hash, kept_engine)
INFERSWEEP_ON_THE_WIRE(LaunchSpec, launch, service, jobs, start_up_seconds, stuck_seconds,
                       launcher_seconds, silence_seconds, sent_files)
INFERSWEEP_ON_THE_WIRE(AttemptResult, sample, requests, failure, ends_launch)
INFERSWEEP_ON_THE_WIRE(Activity, text, fraction, is_waiting)
INFERSWEEP_ON_THE_WIRE(Message, kind, job, phase, folder, activity, result)

namespace {

std::string this_build() {
  return fmt::format("{} {}", version(), source_commit());
}

/// `unpack` turns the message's tree into the result.
template <class Unpack>
auto decode(const std::string& bytes, const Unpack& unpack) {
  constexpr const char* subject = "a message between the sweep and its worker";
  try {
    return unpack(from_bytes(bytes));
  } catch (const Wire::exception& error) {
    fail("{} is damaged: {}", subject, printable(error.what()));
  } catch (const std::range_error& error) {
    fail("{} is damaged: {}", subject, error.what());
  }
}

}  // namespace

std::string encode(const LaunchSpec& spec) {
  return to_bytes(pack(this_build(), spec));
}

std::string encode(const JobSpec& spec) {
  return to_bytes(spec);
}

std::string encode(const Message& message) {
  return to_bytes(message);
}

LaunchSpec decode_launch_spec(const std::string& bytes) {
  return decode(bytes, [](const Wire& wire) {
    if (const auto build = wire.at(0).get<std::string>(); build != this_build()) {
      fail("the sweep is infersweep {}, and its worker is {}", build, this_build());
    }
    return wire.at(1).get<LaunchSpec>();
  });
}

JobSpec decode_job_spec(const std::string& bytes) {
  return decode(bytes, [](const Wire& wire) { return wire.get<JobSpec>(); });
}

Message decode_message(const std::string& bytes) {
  return decode(bytes, [](const Wire& wire) { return wire.get<Message>(); });
}

}  // namespace infersweep::sweep
