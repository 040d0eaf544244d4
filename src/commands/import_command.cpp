#include <algorithm>
#include <map>

#include "commands/commands.hpp"
#include "core/strings.hpp"
#include "json/json_values.hpp"
#include "launchers/importer.hpp"
#include "launchers/tuning_file.hpp"
#include "matrix/expand.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

using RowKind = launchers::RowOutcome::Kind;

/// Returns a sentence for each file that was left as it is.
std::vector<std::string> write_tunings(const launchers::Import& import, const fs::path& folder) {
  std::vector<std::string> kept;
  for (const launchers::ImportedTuning& tuning : import.tunings) {
    if (std::string reason = launchers::save_tuning(folder / (tuning.name + ".yaml"), tuning.text);
        !reason.empty()) {
      kept.push_back(std::move(reason));
    }
  }
  return kept;
}

std::size_t count_rows(const launchers::Import& import, RowKind kind) {
  return std::ranges::count(import.rows, kind, &launchers::RowOutcome::kind);
}

/// The reporting flags are in every tuning's notes, and would bury those that ask for a look.
std::set<std::string> notes_on_scripts(const launchers::Import& import) {
  std::set<std::string> notes;
  for (const launchers::ImportedTuning& tuning : import.tunings) {
    notes.insert(tuning.notes.begin(), tuning.notes.end());
  }
  std::erase_if(notes, [](const std::string& note) { return note.starts_with("infersweep "); });
  return notes;
}

void print_import(const launchers::Import& import, const std::vector<std::string>& kept,
                  const fs::path& folder) {
  for (const std::string& note : notes_on_scripts(import)) {
    fmt::print("note: {}\n", note);
  }
  std::map<std::string, std::vector<std::string>> rows_by_reason;
  for (const launchers::RowOutcome& row : import.rows) {
    if (row.kind == RowKind::not_carried) {
      rows_by_reason[row.reason].push_back(row.title);
    }
  }
  for (const auto& [reason, titles] : rows_by_reason) {
    fmt::print("not carried over: {}\n  {}\n", reason, join(titles, "\n  "));
  }
  for (const std::string& reason : kept) {
    fmt::print("kept: {}\n", reason);
  }
  fmt::print(
      "{} of {} carried over and checked, {} not carried over, {} left to srt-slurm recipes or "
      "other engines\n",
      count_rows(import, RowKind::imported), count_of(import.rows.size(), "row"),
      count_rows(import, RowKind::not_carried), count_rows(import, RowKind::needs_none));
  fmt::print("{} written; use them with --recipe-dir {}\n",
             count_of(import.tunings.size() - kept.size(), "tuning"), shell_quote(folder.native()));
}

void print_import_as_json(const launchers::Import& import, const std::vector<std::string>& kept) {
  Json rows = Json::array();
  for (const launchers::RowOutcome& row : import.rows) {
    constexpr std::array names = {"imported", "not-carried", "needs-none"};
    rows.push_back({{"row", row.row},
                    {"title", row.title},
                    {"outcome", names.at(static_cast<std::size_t>(row.kind))},
                    {"script", row.script},
                    {"reason", row.reason}});
  }
  fmt::print("{}\n",
             to_text({{"rows", rows}, {"notes", notes_on_scripts(import)}, {"kept", kept}}));
}

}  // namespace

int import_launchers(const ImportFlags& flags) {
  const matrix::Inputs inputs = matrix::load_inputs(flags.files);
  const matrix::Matrix matrix =
      matrix::to_jobs(matrix::select_rows(inputs.configs, inputs.runners, {}));
  if (!is_folder("benchmarks/single_node")) {
    fail("there is no benchmarks/single_node here; run this at the root of an InferenceX checkout");
  }
  catch_interrupts();
  const launchers::Sandbox sandbox(fs::current_path(), flags.seconds);
  const fs::path folder = flags.out / "tuned";
  check_writable(folder / "tuning.yaml");
  const int threads = 2 * usable_cpus();  // A script spends part of its time waiting.
  const launchers::Import import = launchers::import_scripts(
      matrix.jobs, sandbox, threads, [](std::size_t done, std::size_t scripts) {
        if (done % 10 == 0 || done == scripts) {
          print_diagnostic("{} of {} recorded\n", done, count_of(scripts, "script"));
        }
      });
  const std::vector<std::string> kept = write_tunings(import, folder);
  if (flags.format == "json") {
    print_import_as_json(import, kept);
  } else {
    print_import(import, kept, flags.out);
  }
  const bool has_failed =
      count_rows(import, RowKind::imported) == 0 && count_rows(import, RowKind::not_carried) > 0;
  return has_failed ? exit_failure : 0;
}

}  // namespace infersweep::cli
