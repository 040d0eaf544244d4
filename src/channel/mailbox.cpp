#include "channel/mailbox.hpp"

#include <algorithm>
#include <limits>

#include "core/utf8.hpp"
#include "core/version.hpp"
#include "job/job_json.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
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
INFERSWEEP_ON_THE_WIRE(PlannedProcess, name, image, argv, environment, files, node, gpus, ports,
                       health_path, starts_last, setup, help, flags, fits_flags, key_variable,
                       key_flag, open_routes, is_forced_to_loopback)
INFERSWEEP_ON_THE_WIRE(LaunchPlan, processes, devices, is_elsewhere)

}  // namespace infersweep::plan

namespace infersweep::runners {

INFERSWEEP_ON_THE_WIRE(Mount, source, target, read_only)
INFERSWEEP_ON_THE_WIRE(SlurmSettings, partition, account, time_limit, gres, memory, options,
                       step_options, max_jobs, poll_seconds, controller_seconds, heartbeat_seconds)
INFERSWEEP_ON_THE_WIRE(Settings, entry, device, gpus_per_node, cores, exclusive, program_folder,
                       slurm, container, interface, rdma_devices, mounts, environment, models,
                       images, venvs, script, node_name)
INFERSWEEP_ON_THE_WIRE(Launch, settings, plan, work_folder, log_folder, mounts, inherited, api_key)

}  // namespace infersweep::runners

namespace infersweep::recipes {

INFERSWEEP_ON_THE_WIRE(Service, process, health_path, describe_path, version_key, metrics_path,
                       series, counter_witness, workers, result_stem, url, needs_model_config)

}  // namespace infersweep::recipes

namespace infersweep::eval {

INFERSWEEP_ON_THE_WIRE(Gsm8kOptions, data, examples, shots, limit, max_tokens, thresholds,
                       threshold)

}  // namespace infersweep::eval

namespace infersweep::results {

INFERSWEEP_ON_THE_WIRE(Point, hardware, model, model_prefix, framework, precision, disaggregated,
                       topology, roles, concurrency, workload, weights, variant)
INFERSWEEP_ON_THE_WIRE(Accuracy, status, reason, task, strict, flexible, problems, threshold)
INFERSWEEP_ON_THE_WIRE(Conditions, image, model, recipe_fingerprint, router, kv_transfer, rehearsal,
                       untuned, may_be_cached, quantised_from, contention, failure_class, slo,
                       meets_slo, power_source, reported_weights, accuracy)
INFERSWEEP_ON_THE_WIRE(Provenance, json)
INFERSWEEP_ON_THE_WIRE(Sample, run, config_key, repetition, job_id, attempt, status, phase, reason,
                       log_tail, started_at, seconds, folder, point, metrics, conditions,
                       provenance, source_row, id, key, launch)
INFERSWEEP_ON_THE_WIRE(RequestRow, sent, first_token, last_token, input_tokens, output_tokens,
                       error, scheduled, first_byte, first_answer, ended, requested_input_tokens,
                       requested_output_tokens, cached_tokens)

}  // namespace infersweep::results

namespace infersweep::sweep {

INFERSWEEP_ON_THE_WIRE(OrderedPoint, job, repetition, eval, folder, resume_hash, kept_engine)
INFERSWEEP_ON_THE_WIRE(Order, launch, service, points, start_up_seconds, stuck_seconds,
                       launcher_seconds, silence_seconds, sent_files)
INFERSWEEP_ON_THE_WIRE(Report, sample, requests, failure, ends_launch)
INFERSWEEP_ON_THE_WIRE(Message, kind, point, phase, folder, text, fraction, report)

namespace {

constexpr const char* order_file = "order";

std::string this_build() {
  return fmt::format("{} {}", version(), source_commit());
}

fs::path added_file(const fs::path& work_folder, std::size_t index) {
  return work_folder / fmt::format("point-{}", index);
}

/// `unpack` turns the file's tree into the result.
template <class Unpack>
auto read_wire(const fs::path& file, const Unpack& unpack) {
  try {
    return unpack(from_bytes(read_file(file, std::numeric_limits<std::size_t>::max())));
  } catch (const Wire::exception& error) {
    fail("{} is damaged: {}", file.string(), printable(error.what()));
  } catch (const std::range_error& error) {
    fail("{} is damaged: {}", file.string(), error.what());
  }
}

template <class Value>
Value read_value(const fs::path& file) {
  return read_wire(file, [](const Wire& wire) { return wire.get<Value>(); });
}

}  // namespace

void write_order(const Order& order) {
  write_file(order.launch.work_folder / order_file, to_bytes(pack(this_build(), order)));
}

Order read_order(const fs::path& work_folder) {
  return read_wire(work_folder / order_file, [](const Wire& wire) {
    if (const auto build = wire.at(0).get<std::string>(); build != this_build()) {
      fail("the sweep is infersweep {}, and its worker is {}", build, this_build());
    }
    return wire.at(1).get<Order>();
  });
}

void write_added_point(const fs::path& work_folder, std::size_t index, const OrderedPoint& point) {
  write_file(added_file(work_folder, index), to_bytes(point));
}

std::optional<OrderedPoint> read_added_point(const fs::path& work_folder, std::size_t index) {
  const fs::path file = added_file(work_folder, index);
  if (std::ranges::count(list_folder(work_folder), file) == 0) {
    return std::nullopt;
  }
  return read_value<OrderedPoint>(file);
}

// Numbers start at the time, so that a worker that Slurm starts again goes on after its own.
Mailbox::Mailbox(const fs::path& work_folder)
    : folder_(work_folder / "mail"), next_number_(std::llround(unix_seconds() * 1e6)) {
  std::error_code ignored;  // A worker must not make anew the folder of a sweep that has ended.
  fs::create_directory(folder_, ignored);
}

void Mailbox::post(const Message& message) {
  const std::lock_guard lock(mutex_);
  write_file(folder_ / fmt::format("{:020}", next_number_++), to_bytes(message));
}

/// Listing a folder is what makes NFS look at it again. Files with a dot are still being written.
std::vector<fs::path> Mailbox::letters() const {
  std::vector<fs::path> files = list_folder(folder_);
  std::erase_if(files,
                [](const fs::path& file) { return file.filename().native().starts_with('.'); });
  return files;
}

bool Mailbox::is_empty() const {
  return letters().empty();
}

void Mailbox::receive(const std::function<void(Message)>& handle) const {
  // A listing can miss a file that came during it and still show a later one. The next cannot.
  const std::vector<fs::path> seen = letters();
  for (const fs::path& file : seen.empty() ? seen : letters()) {
    if (file <= seen.back()) {
      handle(read_value<Message>(file));
      fs::remove(file);
    }
  }
}

}  // namespace infersweep::sweep
