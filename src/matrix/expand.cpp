#include "matrix/expand.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "matrix/acceptance_table.hpp"

namespace infersweep::matrix {
namespace {

/// Synthetic text would distort acceptance, so an agentic job forces it wherever a figure is known.
std::optional<Acceptance> acceptance_of(const Job& job, const Config& config) {
  if (job.topology.spec_decoding == "none") {
    return std::nullopt;
  }
  if (const YamlNode& written = (*config.entry)["acceptance-length"]; written.present()) {
    const std::optional<double> length = written.number();
    return length ? Acceptance{Acceptance::Kind::given, *length} : Acceptance();
  }
  if (!job.scenario.is_agentic() || !job.setup.url.empty()) {
    return std::nullopt;
  }
  const std::span<const double> figures = acceptance_lengths_of(job.setup.model_prefix);
  // InferenceX's multi-node launchers are told the figure in a setting.
  if (const auto setting = job.settings.find("SYNTHETIC_ACCEPTANCE_LENGTH");
      setting != job.settings.end()) {
    const std::optional<Acceptance> given = Acceptance::parse(setting->second);
    if (given && std::ranges::find(figures, given->length) == figures.end()) {
      return given;
    }
  }
  return figures.empty() ? std::nullopt : std::optional(Acceptance{Acceptance::Kind::table});
}

void add_roles(Job& job, const Row& row) {
  const Curve& curve = *row.curve;
  job.roles = {curve.prefill, curve.decode, curve.prefill.gpus(), curve.decode.gpus()};
  job.disaggregated = row.config->disaggregated;
  job.row_concurrencies = std::make_shared<const std::vector<int>>(row.concurrencies);
  const YamlNode& on_entry = (*row.config->entry)["kv-p2p-transfer"];
  job.kv_transfer = (on_entry.present() ? on_entry : (*curve.source)["kv-p2p-transfer"]).text;
  if (!job.kv_transfer.empty() && job.setup.framework == builtin_framework) {
    job.kv_transfer = "tcp";  // Our engine has no other, and a result must say what ran.
  }
  for (const char* role : {"prefill", "decode"}) {
    for (const YamlPointer& setting : (*curve.source)[role]["additional-settings"].items) {
      const std::size_t sign = setting->text.find('=');
      if (const auto earlier = job.settings.find("CONFIG_FILE");
          setting->text.starts_with("CONFIG_FILE=") && earlier != job.settings.end() &&
          earlier->second != setting->text.substr(sign + 1)) {
        job.corrections.push_back(
            fmt::format("{}: this CONFIG_FILE does nothing, since a launch has one recipe and a "
                        "later one is named",
                        job.settings_location));
      }
      job.settings[setting->text.substr(0, sign)] = setting->text.substr(sign + 1);
      if (setting->text.starts_with("CONFIG_FILE=")) {
        job.settings_location = fmt::format("{}:{}", row.config->file, setting->line);
      }
    }
  }
}

/// Each job has a copy of its entry's texts, so long ones and many points multiply.
class MemoryBudget {
 public:
  /// Throws once the matrix's jobs would take too much.
  void take(const Job& job, const Row& row) {
    constexpr std::size_t most_bytes = 512 * mebibyte;
    constexpr std::size_t bytes_per_item = 100;
    const Setup& setup = job.setup;
    std::size_t bytes = sizeof(Job);
    for (const std::string* text :
         {&setup.config_key, &setup.image, &setup.model, &setup.model_path, &setup.model_prefix,
          &setup.revision, &setup.precision, &setup.framework, &setup.runner, &setup.draft_model,
          &setup.script, &setup.url, &setup.variant, &job.kv_transfer}) {
      bytes += text->size();
    }
    for (const auto& [name, value] : job.settings) {
      bytes += bytes_per_item + name.size() + value.size();
    }
    for (const auto& option : setup.load) {
      for (const std::string& value : option.second) {
        bytes += bytes_per_item + value.size();
      }
    }
    taken_ += bytes * row.concurrencies.size();
    if (taken_ > most_bytes) {
      fail("{}: the matrix's jobs and their settings pass the limit of {} here",
           row.config->location_of(*row.curve), format_bytes(most_bytes));
    }
  }

 private:
  std::size_t taken_ = 0;
};

void add_jobs(Job job, const Row& row, std::vector<Job>& jobs, MemoryBudget& budget) {
  check_row_count(jobs.size() + row.concurrencies.size(), *row.config, *row.curve);
  budget.take(job, row);
  for (const int concurrency : row.concurrencies) {
    job.concurrency = concurrency;
    job.run_eval =
        row.run_eval.value_or(false) &&
        (row.evals_all_concurrencies || row.eval_concurrency.value_or(concurrency) == concurrency);
    jobs.push_back(job);
  }
}

void add_jobs_of(const Row& row, std::size_t index, std::vector<Job>& jobs, MemoryBudget& budget) {
  const Config& config = *row.config;
  Job job{config.setup, row.curve->topology, row.curve->scenario};
  job.row = index;
  if (const std::optional<std::int64_t> seconds = row.curve->seconds) {
    job.setup.load.try_emplace("duration", 1, std::to_string(*seconds));
  }
  if (config.multinode) {
    add_roles(job, row);
  } else {
    job.topology.ep = row.ep;
    job.disaggregated = config.disaggregated;
  }
  job.acceptance = acceptance_of(job, config);
  if (config.variants.empty()) {
    add_jobs(job, row, jobs, budget);
  }
  for (const Variant& variant : config.variants) {
    Job varied = job;
    varied.setup.variant = variant.name;
    varied.setup.image = variant.image.empty() ? job.setup.image : variant.image;
    varied.setup.overrides.push_back({config.file, variant.layer});
    add_jobs(std::move(varied), row, jobs, budget);
  }
}

}  // namespace

Matrix to_jobs(const std::vector<Row>& rows) {
  Matrix matrix;
  MemoryBudget budget;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Row& row = rows[index];
    if (!row.config->disaggregated || row.config->multinode) {
      add_jobs_of(row, index, matrix.jobs, budget);
      continue;
    }
    const std::string reason = "this version cannot run disaggregated rows that are not multi-node";
    matrix.skipped.push_back(
        fmt::format("{}: {} at conc {}: {}", row.config->location_of(*row.curve),
                    row.config->setup.config_key, fmt::join(row.concurrencies, " "), reason));
    std::vector<Job> jobs;
    add_jobs_of(row, index, jobs, budget);
    for (Job& job : jobs) {
      matrix.unsupported.push_back({std::move(job), reason});
    }
    check_row_count(matrix.unsupported.size(), *row.config, *row.curve);
  }
  return matrix;
}

void separate_evals(std::vector<Job>& jobs) {
  std::vector<Job> separated;
  separated.reserve(jobs.size());
  for (Job& job : jobs) {
    if (job.takes_eval() && job.server_forces_acceptance()) {
      separated.emplace_back(job).run_eval = false;
      job.acceptance = Acceptance();
      job.eval_only = true;
    }
    separated.push_back(std::move(job));
  }
  jobs = std::move(separated);
}

void refuse_idle_filters(const std::vector<Config>& configs, const Filters& filters,
                         const std::vector<Row>& selected) {
  std::set<std::string> precisions;
  std::set<std::string> frameworks;
  std::set<std::string> runners;
  std::set<std::string> lengths;
  std::set<int> concurrencies;
  for (const Config& config : configs) {
    precisions.insert(config.setup.precision);
    frameworks.insert(config.setup.framework);
    runners.insert(config.setup.runner);
    for (const Curve& curve : config.curves) {
      if (!curve.scenario.is_agentic()) {
        lengths.insert(curve.scenario.tag());
      }
      const std::vector<int> values = curve.concurrencies(filters.step);
      concurrencies.insert(values.begin(), values.end());
    }
  }
  for (const Row& row : selected) {  // The bounds may have brought in further values.
    concurrencies.insert(row.concurrencies.begin(), row.concurrencies.end());
  }
  const auto check = [](const char* flag, const auto& wanted, const auto& known) {
    for (const auto& value : wanted) {
      if (!known.contains(value)) {
        fail("{} {} selects nothing; the configs have {}", flag, printable(fmt::to_string(value)),
             printable(fmt::to_string(fmt::join(known, ", ")), 400));
      }
    }
  };
  check("--precision", filters.precisions, precisions);
  check("--framework", filters.frameworks, frameworks);
  check("--runner-type", filters.runner_types, runners);
  check("--seq-lens", filters.length_tags, lengths);
  check("--conc", filters.concurrencies, concurrencies);
  for (const std::string& prefix : filters.key_prefixes) {
    if (std::ranges::none_of(configs, [&](const Config& config) {
          return config.setup.config_key.starts_with(prefix);
        })) {
      fail("--model-prefix {} selects nothing; no config's key starts with it", printable(prefix));
    }
  }
}

std::vector<Row> require_rows(const std::vector<Config>& configs, const Runners& runners,
                              const Filters& filters) {
  std::vector<Row> rows = select_rows(configs, runners, filters);
  if (!rows.empty()) {
    return rows;
  }
  std::set<std::string> offers;
  const Curve* previous = nullptr;
  for (const Row& row : select_rows(configs, runners, {.config_keys = filters.config_keys})) {
    if (const Curve& curve = *row.curve; std::exchange(previous, &curve) != &curve) {
      const Setup& setup = row.config->setup;
      offers.insert(fmt::format("{} {} on {}, {} at conc {}", setup.precision, setup.framework,
                                setup.runner, curve.scenario.tag(),
                                fmt::join(curve.concurrencies(), " ")));
    }
  }
  fail("the filters leave no job; the selected configs have {}",
       printable(join({offers.begin(), offers.end()}, "; "), 400));
}

}  // namespace infersweep::matrix
