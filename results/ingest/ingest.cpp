#include "ingest/ingest.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "ingest/earlier_imports.hpp"
#include "ingest/sources.hpp"
#include "platform/clock.hpp"
#include "platform/read_ahead.hpp"
#include "store/store.hpp"
#include "store/store_writer.hpp"

namespace infersweep::ingest {
namespace {

using results::Run;

constexpr std::size_t most_bad_files_named = 50;

/// What a first reading shows of a source.
struct Survey {
  Source source;
  std::size_t records = 0;
  std::size_t runs = 0;
  std::set<std::string> remarks;
  std::uint64_t nameless_contents = 0;  ///< A hash of the records that name no run.

  /// The runs of one database were made at different times, and are no repeats of each other.
  [[nodiscard]] bool has_several_runs() const { return source.is_database && runs > 1; }
};

Survey survey(const Source& source, const Request& request) {
  Survey found{source};
  read_source(source, [&](const Run& run, const Record& record) {
    if (std::holds_alternative<PassedOver>(record)) {
      return;
    }
    if (const auto* remark = std::get_if<Remark>(&record)) {
      found.remarks.insert(remark->text);
      return;
    }
    ++found.records;
    found.runs += std::holds_alternative<RunAlone>(record) ? 1 : 0;
    if (request.run.name.empty() && run.name.empty()) {
      found.nameless_contents += hash_of(record);
    }
  });
  return found;
}

std::vector<Survey> survey_all(const Request& request, const TemporaryFolder& scratch,
                               Summary& summary) {
  const auto noting_errors = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      summary.bad_files.push_back(printable(error.what(), 1000));
    }
  };
  const GivenLabels labels = read_given_labels(request.labels);
  std::vector<Source> sources;
  for (const fs::path& path : request.paths) {
    noting_errors([&] {
      std::ranges::move(find_sources(path, request.database, scratch), std::back_inserter(sources));
    });
  }
  std::vector<Survey> surveys;
  for (Source& source : sources) {
    source.labels = labels;
    noting_errors([&] {
      const Survey found = survey(source, request);
      summary.warnings.insert(summary.warnings.end(), found.remarks.begin(), found.remarks.end());
      if (found.records > 0) {
        surveys.push_back(found);
      }
    });
  }
  return surveys;
}

/// A record on its way from the thread that reads to the one that writes.
struct Parcel {
  const Survey* source = nullptr;
  Run run;
  Record record;
  std::optional<results::PreparedSample> prepared;  ///< Taken from an attempt.
};

void read_all(const std::vector<Survey>& surveys, const ReadAhead<Parcel>::Emit& emit) {
  for (const Survey& found : surveys) {
    read_source(found.source, [&](const Run& run, Record record) {
      Parcel parcel{&found, run, std::move(record)};
      if (auto* attempt = std::get_if<Attempt>(&parcel.record)) {
        parcel.prepared.emplace(std::move(attempt->sample));
      }
      emit(std::move(parcel));
    });
  }
}

/// Files records under the right runs.
class Importer {
 public:
  Importer(const results::Store& store, const Request& request, std::uint64_t nameless_contents,
           Summary& summary)
      : store_(store),
        writer_(store.database()),
        wanted_(request.run),
        contents_(static_cast<std::int64_t>(nameless_contents +
                                            stable_hash(wanted_.branch + "\n" + wanted_.commit))),
        summary_(summary) {}

  void import(Parcel parcel) {
    const Record& record = parcel.record;
    if (std::holds_alternative<PassedOver>(record) || std::holds_alternative<Remark>(record)) {
      return;
    }
    if (!wanted_.name.empty() || !parcel.run.name.empty()) {
      add(std::move(parcel));
      return;
    }
    if (!earlier_) {
      earlier_.emplace(store_, wanted_);
    }
    if (!parcel.prepared || !parcel.prepared->sample.valid()) {
      undecided_.push_back(std::move(parcel));
    } else if (passes_over(parcel)) {
      has_old_samples_ = true;
    } else {
      has_new_samples_ = true;
      add(std::move(parcel));
    }
  }

  /// No two measurements are equal, but one night's failures, evals and counts may well equal
  /// another's. So those are passed over only if the samples show that these files are not all new.
  void finish() {
    for (Parcel& parcel : std::exchange(undecided_, {})) {
      if ((has_new_samples_ && !has_old_samples_) || !passes_over(parcel)) {
        add(std::move(parcel));
      }
    }
    if (summary_.runs.empty()) {
      summary_.runs = runs_of_known_;
    }
  }

 private:
  /// Returns whether an earlier import has the record. A sample there gains what it lacked.
  bool passes_over(Parcel& parcel) {
    const bool is_from_folder = parcel.source->source.is_from_folder;
    const Run* run = parcel.prepared ? earlier_->run_with(*parcel.prepared, is_from_folder)
                                     : earlier_->run_with(parcel.record, is_from_folder);
    if (run == nullptr) {
      return false;
    }
    if (parcel.prepared) {
      writer_.add(run->id, std::move(*parcel.prepared), std::get<Attempt>(parcel.record).requests);
    }
    if (std::ranges::count(runs_of_known_, run->name) == 0) {
      runs_of_known_.push_back(run->name);
    }
    ++summary_.known;
    return true;
  }

  void add(Parcel parcel) {
    const Record& record = parcel.record;
    keeps_names_ = wanted_.name.empty() || parcel.source->has_several_runs();
    const std::int64_t id = run_id(parcel.run, std::holds_alternative<RunAlone>(record));
    const auto count = [&](std::size_t& kind, bool is_new) { ++(is_new ? kind : summary_.known); };
    if (const auto* attempt = std::get_if<Attempt>(&record)) {
      const bool is_new = writer_.add(id, std::move(*parcel.prepared), attempt->requests);
      count(summary_.samples, is_new);
      if (is_new && own_runs_.contains(id)) {
        writer_.set_origin(id, own_runs_.extract(id).mapped());
      }
    } else if (const auto* eval = std::get_if<results::Eval>(&record)) {
      count(summary_.evals, writer_.add(id, *eval));
    } else if (const auto* success = std::get_if<results::SuccessCount>(&record)) {
      count(summary_.others, writer_.add(id, *success));
    } else if (const auto* entry = std::get_if<results::ChangelogEntry>(&record)) {
      count(summary_.others, writer_.add(id, *entry));
    } else if (const auto* planned = std::get_if<results::PlannedPoint>(&record)) {
      writer_.add(id, *planned);
    }
  }

  /// `is_described` if the source says more of the run than its name.
  std::int64_t run_id(const Run& found, bool is_described) {
    const std::string own_name = keeps_names_ ? found.name : "";
    if (!is_described && ids_.contains(own_name)) {
      return ids_.at(own_name);
    }
    const auto given_or = [](const std::string& given, const std::string& fallback) {
      return given.empty() ? fallback : given;
    };
    Run run = is_described && keeps_names_ ? found : Run{.state = "ingested"};
    run.branch = given_or(wanted_.branch, found.branch);
    run.commit = given_or(wanted_.commit, found.commit);
    run.started_at = given_or(wanted_.started_at, found.started_at);
    const std::optional<std::int64_t> origin = origin_of(found, own_name, is_described);
    run.name = (origin ? store_.run_with_origin(*origin) : std::nullopt).value_or("");
    if (run.name.empty()) {
      run.name = name_for(found, own_name, is_described);
    }

    const std::optional<Run> stored = store_.find_run(run.name);
    run.is_imported = !stored || stored->is_imported;
    if (stored) {
      writer_.update_run(*stored, run);
      run.id = stored->id;
    } else {
      run.id = *writer_.add_run(run);
    }
    if (!run.is_imported) {
      own_runs_.try_emplace(run.id, origin.value_or(0));
    } else if (origin) {
      writer_.set_origin(run.id, *origin);
    }
    if (std::ranges::find(summary_.runs, run.name) == summary_.runs.end()) {
      summary_.runs.push_back(run.name);
    }
    return ids_[own_name] = run.id;
  }

  /// `name`, or else `name`-2 and so on, if another run has it.
  std::string free_name(const std::string& name, const std::function<bool(const Run&)>& is_same) {
    std::string candidate = name;
    for (int number = 2;; ++number) {
      const std::optional<Run> stored = store_.find_run(candidate);
      if (!stored || is_same(*stored)) {
        return candidate;
      }
      candidate = fmt::format("{}-{}", name, number);
    }
  }

  /// A hash by which a run that the user has not named is found again.
  [[nodiscard]] std::optional<std::int64_t> origin_of(const Run& found, const std::string& own_name,
                                                      bool is_described) const {
    if (own_name.empty()) {
      return wanted_.name.empty() ? std::optional(contents_) : std::nullopt;
    }
    const auto hash = static_cast<std::int64_t>(
        stable_hash(fmt::format("{}\n{}\n{}", own_name, found.started_at, found.commit)));
    return is_described ? std::optional(hash) : std::nullopt;
  }

  std::string name_for(const Run& found, const std::string& own_name, bool is_described) {
    if (!own_name.empty()) {
      return free_name(own_name, [&](const Run& stored) {
        if (stored.state == "ingested" || is_described) {
          return stored.state == "ingested" || stored.started_at == found.started_at;
        }
        // A lone job's folder belongs to a run only if it was measured while that run went on.
        return found.started_at.empty() ||
               (found.started_at >= stored.started_at &&
                (stored.ended_at.empty() || found.started_at <= stored.ended_at));
      });
    }
    if (!wanted_.name.empty()) {
      return wanted_.name;
    }
    return free_name(format_utc(unix_seconds(), "%Y%m%d-%H%M%S"), [](const Run&) { return false; });
  }

  const results::Store& store_;
  results::StoreWriter writer_;
  Run wanted_;
  std::int64_t contents_;
  Summary& summary_;
  bool keeps_names_ = false;

  // These are for records that name no run, when the user names none either.
  std::optional<EarlierImports> earlier_;
  std::vector<Parcel> undecided_;
  std::vector<std::string> runs_of_known_;
  bool has_old_samples_ = false;
  bool has_new_samples_ = false;

  /// A run that was measured here counts as imported only once it gains a sample from elsewhere.
  /// The values are the origins that it then gets.
  std::map<std::int64_t, std::int64_t> own_runs_;

  std::map<std::string, std::int64_t> ids_;  ///< By the name in the source.
};

[[noreturn]] void refuse(std::vector<std::string> bad_files, bool keep_going) {
  const std::string count = count_of(bad_files.size(), "bad file");
  bad_files.resize(std::min(bad_files.size(), most_bad_files_named));
  fail("{}\nNothing was stored, because of {}.{}", join(bad_files, "\n"), count,
       keep_going ? "" : " --keep-going takes the rest.");
}

}  // namespace

Summary ingest(const Request& request) {
  Summary summary;
  const TemporaryFolder scratch;
  const std::vector<Survey> surveys = survey_all(request, scratch, summary);
  if (!summary.bad_files.empty() && (!request.keep_going || surveys.empty())) {
    refuse(summary.bad_files, request.keep_going);
  }
  if (surveys.empty()) {
    fail("there are no results in {}{}", request.paths.front().string(),
         summary.warnings.empty() ? "" : "; " + printable(summary.warnings.front(), 1000));
  }
  std::uint64_t nameless_contents = 0;
  for (const Survey& found : surveys) {
    nameless_contents += found.nameless_contents;
    if (found.has_several_runs() && !request.run.name.empty()) {
      summary.warnings.push_back(
          fmt::format("{} has several runs, which keep their own names", found.source.name));
    }
  }

  const results::Store store = results::Store::open_or_create(request.database);
  store.database().execute("PRAGMA cache_size = -32768");  // KiB, for the indexes.
  results::sqlite::Transaction transaction(store.database());
  Importer importer(store, request, nameless_contents, summary);
  ReadAhead<Parcel> parcels([&](const auto& emit) { read_all(surveys, emit); });
  for (auto batch = parcels.next_batch(); !batch.empty(); batch = parcels.next_batch()) {
    for (Parcel& parcel : batch) {
      importer.import(std::move(parcel));
    }
  }
  importer.finish();
  transaction.commit();
  return summary;
}

}  // namespace infersweep::ingest
