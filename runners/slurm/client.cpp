#include "runners/slurm/client.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"

namespace infersweep::runners::slurm {
namespace {

constexpr double command_seconds = 60;

/// For a command that nothing can interrupt.
constexpr double brief_seconds = 5;

constexpr std::string_view mark = "infersweep|";

/// Variables that would filter our questions, or carry an outer job's shape into ours.
bool would_mislead(std::string_view name, bool is_within_job) {
  const auto begins_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  };
  if (begins_with_any(
          {"SQUEUE_", "SINFO_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR"}) ||
      name.ends_with("_VISIBLE_DEVICES")) {
    return true;
  }
  return is_within_job && begins_with_any({"SLURM_", "SRUN_"}) &&
         !begins_with_any({"SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT"});
}

Captured run(Command command, const OnWait& on_wait) {
  const bool is_within_job = environment_variable("SLURM_JOB_ID").has_value();
  for (const auto& variable : environment_variables()) {
    if (would_mislead(variable.first, is_within_job)) {
      command.unset.push_back(variable.first);
    }
  }
  return capture(command, on_wait ? command_seconds : brief_seconds, on_wait);
}

/// Asks just those clusters, since `clean` may run with other variables than the sweep had.
Captured run_on(const std::string& clusters, std::vector<std::string> argv, const OnWait& on_wait) {
  if (!clusters.empty()) {
    argv.insert(argv.begin() + 1, "--clusters=" + clusters);
  }
  return run({.argv = std::move(argv), .unset = {"SLURM_CLUSTERS"}}, on_wait);
}

/// The fields of each marked line. Only the last field may hold a '|', at which it is cut.
std::vector<std::vector<std::string>> rows_of(std::string_view output, std::size_t fields) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string_view line : split(output, '\n')) {
    const std::size_t start = line.find(mark);
    if (start != std::string_view::npos) {
      const auto cells = split(trim(line.substr(start + mark.size())), '|');
      if (cells.size() >= fields) {
        rows.emplace_back(cells.begin(), cells.end());
      }
    }
  }
  return rows;
}

Captured ask_queue(const std::string& clusters, const std::vector<std::string>& filters,
                   const OnWait& on_wait) {
  std::vector<std::string> argv = {"squeue", "--all", "--states=all",
                                   fmt::format("--format={}%i|%T|%r|%N|%j", mark)};
  argv.insert(argv.end(), filters.begin(), filters.end());
  return run_on(clusters, argv, on_wait);
}

JobStatus status_in(const std::vector<std::string>& row) {
  return {row[1], row[2], row[3], row[4]};
}

/// Slurm writes the components of the heterogeneous job 17 as "17+0" and "17+1".
std::string job_number_in(std::string_view id) {
  return std::string(id.substr(0, id.find('+')));
}

/// A heterogeneous job is as its first component, unless another holds it up or has been ended.
void add_component(JobStatus& job, const JobStatus& component) {
  if (!job.nodes.empty() && !component.nodes.empty()) {
    job.nodes += "," + component.nodes;
  }
  if (job.is_queued() && is_among(job.reason, {"None", "Priority", "Resources"})) {
    job.reason = component.reason == "None" ? job.reason : component.reason;
  }
  if (is_among(component.state, {"NODE_FAIL", "PREEMPTED", "BOOT_FAIL"})) {
    job.state = component.state;
  }
}

/// A wrapper may lose the exit code.
void require_answer(const char* program, const Captured& reply) {
  const auto rows = rows_of(reply.output, 1);
  const bool has_only_headings =
      std::ranges::all_of(rows, [](const auto& row) { return row[0] == "JOBID"; });
  if (!reply.succeeded() || (has_only_headings && is_passing_trouble(reply.errors))) {
    fail<NoAnswer>("{} {}", program, reply.describe());
  }
}

}  // namespace

bool is_passing_trouble(const std::string& errors) {
  constexpr std::array troubles = {"socket timed out",
                                   "unable to contact slurm controller",
                                   "connect failure",
                                   "connection refused",
                                   "connection reset",
                                   "communication connection failure",
                                   "zero bytes were transmitted",
                                   "temporarily una",
                                   "standby mode",
                                   "rate limit",
                                   "maxsubmitjob"};
  const std::string lower = to_lower(errors);
  return std::ranges::any_of(troubles, [&](const char* words) { return contains(lower, words); });
}

bool JobStatus::has_ended() const {
  return is_among(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
                          "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE", "REVOKED"});
}

bool JobStatus::is_queued() const {
  return is_among(state, {"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD",
                          "SPECIAL_EXIT", "EXPEDITING"});
}

std::optional<JobStatus> status_of(const JobId& id, const OnWait& on_wait) {
  const Captured reply = ask_queue(id.cluster, {"--noheader", "--jobs=" + id.number}, on_wait);
  auto rows = rows_of(reply.output, 5);
  std::erase_if(rows, [&](const auto& row) { return job_number_in(row[0]) != id.number; });
  if (!rows.empty()) {
    std::ranges::stable_sort(rows, {}, [](const auto& row) { return row[0]; });
    JobStatus status = status_in(rows.front());
    for (std::size_t index = 1; index < rows.size(); ++index) {
      add_component(status, status_in(rows[index]));
    }
    return status;
  }
  if (!contains(reply.errors, "Invalid job id")) {
    require_answer("squeue", reply);
  }
  return std::nullopt;
}

std::string accounted_state(const JobId& id, const OnWait& on_wait) {
  if (!is_program("sacct")) {
    return "";
  }
  // A cluster with no database may still have the log of completed jobs. That log is only this
  // cluster's, where the number may be another job's.
  std::vector<const char*> sources = {"--allocations"};
  if (id.cluster.empty()) {
    sources.push_back("--completion");
  }
  for (const char* source : sources) {
    const Captured reply = run_on(id.cluster,
                                  {"sacct", source, "--noheader", "--parsable2",
                                   "--format=JobID,State", "--jobs=" + id.number},
                                  on_wait);
    std::string state;
    for (const std::string_view line : split(reply.output, '\n')) {
      if (line.starts_with(id.number + "|") || line.starts_with(id.number + "+0|")) {
        state = trim(line.substr(line.find('|') + 1));  // A job that was requeued has several.
      }
    }
    if (!state.empty()) {
      return state;
    }
  }
  return "";
}

std::vector<JobId> active_jobs_named(const std::string& name, const std::string& clusters,
                                     const OnWait& on_wait) {
  // Only with its headings does squeue say which cluster each part of its reply is about.
  const Captured reply = ask_queue(clusters, {"--me", "--name=" + name}, on_wait);
  require_answer("squeue", reply);
  std::vector<JobId> ids;
  std::string cluster = clusters;
  for (const std::string_view line : split(reply.output, '\n')) {
    if (constexpr std::string_view heading = "CLUSTER: ";
        !clusters.empty() && line.starts_with(heading)) {
      cluster = trim(line.substr(heading.size()));
    }
    for (const std::vector<std::string>& row : rows_of(line, 5)) {
      const JobId id{job_number_in(row[0]), cluster};
      if (const JobStatus status = status_in(row);
          status.name == name && status.holds_on() && std::ranges::count(ids, id) == 0) {
        ids.push_back(id);
      }
    }
  }
  return ids;
}

std::vector<JobId> active_jobs_from(const std::filesystem::path& folder, const std::string& name) {
  const Captured reply = run_on(
      "", {"squeue", "--all", "--me", "--name=" + name, fmt::format("--format={}%i|%T|%Z", mark)},
      {});
  require_answer("squeue", reply);
  std::vector<JobId> ids;
  for (const std::vector<std::string>& row : rows_of(reply.output, 3)) {
    const JobId id{job_number_in(row[0])};
    if ((row[2] + "/").starts_with((folder / "").native()) && JobStatus{row[1]}.holds_on() &&
        std::ranges::count(ids, id) == 0) {
      ids.push_back(id);
    }
  }
  return ids;
}

std::optional<JobId> submit(const std::vector<std::string>& arguments, const OnWait& on_wait) {
  std::vector<std::string> argv = {"sbatch", "--parsable"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const Captured reply = run({.argv = argv}, on_wait);
  if (!reply.succeeded() && reply.status && !is_passing_trouble(reply.errors)) {
    std::vector<std::string> complaints;
    for (const std::string_view line : split(reply.errors, '\n')) {
      if (constexpr std::string_view start = "sbatch: error: "; line.starts_with(start)) {
        complaints.emplace_back(line.substr(start.size()));
      }
    }
    fail("sbatch {}", complaints.empty() ? reply.describe() : "says: " + join(complaints, "; "));
  }
  if (!reply.succeeded()) {
    fail<NoAnswer>("sbatch {}", reply.describe());
  }
  std::set<std::string> ids;
  for (std::string_view line : split(reply.output, '\n')) {
    constexpr std::string_view plain_form = "Submitted batch job ";
    line.remove_prefix(line.starts_with(plain_form) ? plain_form.size() : 0);
    if (const std::string id = replace_all(trim(line), " on cluster ", ";");
        parse_integer(JobId::parse(id).number) > 0) {
      ids.insert(id);
    }
  }
  return ids.size() == 1 ? std::optional(JobId::parse(*ids.begin())) : std::nullopt;
}

void cancel(const JobId& id) {
  const Captured reply = run_on(id.cluster, {"scancel", id.number}, {});
  if (!reply.succeeded() && !contains(reply.errors, "Invalid job id") &&
      !contains(reply.errors, "already complet")) {
    fail<NoAnswer>("scancel {} {}", id.describe(), reply.describe());
  }
}

int NodeFacts::count_of(const std::string& resource) const {
  int total = 0;
  for (const std::string_view entry : split(gres, ',')) {
    const std::string_view bare = entry.substr(0, entry.find('('));
    if (bare.starts_with(resource + ":")) {
      total += static_cast<int>(parse_integer(split(bare, ':').back()).value_or(1));
    }
  }
  return total;
}

std::vector<NodeFacts> list_nodes(const std::string& clusters, const OnWait& on_wait) {
  const Captured reply = run_on(
      clusters,
      {"sinfo", "--noheader", "--all", "--Node", fmt::format("--format={}%N|%P|%G|%c", mark)},
      on_wait);
  if (!reply.succeeded() && reply.status && !is_passing_trouble(reply.errors)) {
    fail("sinfo {}", reply.describe());
  }
  require_answer("sinfo", reply);
  return to_vector(rows_of(reply.output, 4), [](const std::vector<std::string>& row) {
    return NodeFacts{row[0], replace_all(row[1], "*", ""), row[1].ends_with('*'), row[2],
                     static_cast<int>(parse_integer(row[3]).value_or(0))};
  });
}

JobId JobId::parse(std::string_view text) {
  const auto parts = split(text, ';');
  return {std::string(parts.front()), std::string(parts.size() > 1 ? parts[1] : "")};
}

std::string JobId::describe() const {
  return cluster.empty() ? number : fmt::format("{} of the cluster {}", number, cluster);
}

std::string clusters_chosen_by(const std::vector<std::string>& sbatch_options) {
  // As in sbatch, each of these overrules those before it.
  std::string clusters = environment_variable("SBATCH_CLUSTERS").value_or("");
  clusters = environment_variable("SLURM_CLUSTERS").value_or(clusters);
  bool is_value = false;
  for (const std::string& word : sbatch_options) {
    if (is_value) {
      clusters = word;
    } else if (word.starts_with("--clusters=") || word.starts_with("--cluster=")) {
      clusters = word.substr(word.find('=') + 1);
    } else if (word.starts_with("-M")) {
      clusters = trim(std::string_view(word).substr(2));
    }
    is_value = is_among(word, {"--clusters", "--cluster", "-M"});
  }
  return clusters;
}

}  // namespace infersweep::runners::slurm
