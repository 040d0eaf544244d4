#include "runners/holdings.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::runners {
namespace {

constexpr const char* slurm_file = "slurm-job";
constexpr const char* container_ending = ".container";

/// The file has the job's id on its first line, and the clusters to search on its second.
struct SlurmRecord {
  slurm::JobId id;
  std::string clusters;
};

SlurmRecord read_slurm_record(const fs::path& work_folder) {
  const std::string text = read_tail(work_folder / slurm_file, 4096);
  const auto lines = split(text, '\n');
  return {slurm::JobId::parse(lines.front()), std::string(lines.size() > 1 ? lines[1] : "")};
}

void release_slurm_job(const fs::path& work_folder, Released& released) {
  const std::string name = work_folder.filename();
  const SlurmRecord record = read_slurm_record(work_folder);
  std::vector<slurm::JobId> ids = slurm::active_jobs_named(name, record.clusters);
  // A site's wrapper may add to the name. The id alone is not enough, since ids are used again.
  if (ids.empty() && !record.id.number.empty()) {
    const std::optional<slurm::JobStatus> status = slurm::status_of(record.id);
    if (status && contains(status->name, name) && status->holds_on()) {
      ids.push_back(record.id);
    }
  }
  for (const slurm::JobId& id : ids) {
    slurm::cancel(id);
    released.done.push_back("cancelled Slurm job " + id.describe());
  }
}

void release_container(const fs::path& record_file, Released& released) {
  constexpr double deadline_seconds = 30;
  const JsonField record = JsonField::load(record_file);
  const std::string name = record_file.stem();
  if (record["host"].string() != host_name()) {
    fail("the container {} is on {}", name, record["host"].string());
  }
  const Command removal{.argv = to_vector(record["removal"].items(), &JsonField::string)};
  const Captured removed = capture(removal, deadline_seconds);
  if (!removed.succeeded() && !contains(to_lower(removed.errors), "no such container")) {
    fail("cannot remove the container {}: {} {}", name, removal.argv.front(), removed.describe());
  }
  if (!trim(removed.output).empty()) {
    released.done.push_back("removed the container " + name);
  }
}

}  // namespace

void record_slurm_job(const fs::path& work_folder, const slurm::JobId& id,
                      const std::string& clusters) {
  write_file(work_folder / slurm_file, fmt::format("{};{}\n{}", id.number, id.cluster, clusters));
}

std::string recorded_slurm_job(const fs::path& work_folder) {
  return read_slurm_record(work_folder).id.number;
}

void forget_slurm_job(const fs::path& work_folder) {
  remove_quietly(work_folder / slurm_file);
}

void record_container(const fs::path& work_folder, const std::string& name,
                      const std::vector<std::string>& removal) {
  write_file(work_folder / (name + container_ending),
             to_text({{"host", host_name()}, {"removal", removal}}));
}

void tell(const Released& released) {
  for (const std::string& line : released.done) {
    print_diagnostic("Left over: {}\n", line);
  }
  for (const std::string& problem : released.problems) {
    print_diagnostic("warning: {}; `infersweep clean` tries again\n", problem);
  }
}

void release_launch(const fs::path& work_folder, Released& released) {
  const std::size_t earlier_problems = released.problems.size();
  for (const fs::path& file : list_folder(work_folder)) {
    try {
      if (file.filename() == slurm_file) {
        release_slurm_job(work_folder, released);
      } else if (file.extension() == container_ending) {
        release_container(file, released);
      }
      remove_quietly(file);
    } catch (const Error& error) {
      released.problems.push_back(
          fmt::format("{} may be left: {}", work_folder.filename().string(), error.what()));
    }
  }
  if (released.problems.size() == earlier_problems) {
    remove_quietly(work_folder);
  }
}

}  // namespace infersweep::runners
