#include "controller/run_folder.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "runners/devices/reservation.hpp"
#include "store/run_file.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {
namespace {

fs::path note_beside(const fs::path& file) {
  return fmt::format("{}.{}", file.string(), own_user_id());
}

/// Its name has the run's, since several runs may share a folder.
fs::path run_file_in(const fs::path& folder, const std::string& name) {
  return folder / fmt::format("run_{}.json", safe_file_name(name));
}

bool describes(const fs::path& file, const results::Run& run) {
  try {
    const results::Run found = results::read_run_file(read_json_text(file)).run;
    return found.name == run.name && found.started_at == run.started_at &&
           (found.commit.empty() || found.commit == run.commit);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool has_other_run(const fs::path& folder, const std::string& name,
                   const std::optional<results::Run>& own) {
  const fs::path file = run_file_in(folder, name);
  return is_file(file) && !(own && describes(file, *own));
}

fs::path usual_folder_of(const results::Run& run, bool is_new) {
  const fs::path plain = fs::path("sweeps") / safe_file_name(run.name);
  for (const fs::path& folder : is_new ? std::vector<fs::path>() : list_folder("sweeps")) {
    if (folder.native().starts_with(plain.native()) &&
        describes(run_file_in(folder, run.name), run)) {
      return folder;
    }
  }
  // A script may have made the folder, to put its own log there.
  const bool is_unused =
      is_folder(plain) && std::ranges::none_of(list_folder(plain), [](const fs::path& entry) {
        return is_folder(entry) || entry.filename().native().starts_with("run_");
      });
  return is_unused ? plain : make_new_folder(plain);
}

void write_run_file(const fs::path& folder, const results::Store& store, const std::string& name) {
  const results::Run run = store.run(name);
  try {
    make_folder(folder);
    write_file(run_file_in(folder, name), results::write_run_file({run, store.plan(run)}));
  } catch (const Error& error) {
    print_diagnostic("warning: {}\n", error.what());
  }
}

RunClaim::RunClaim(const std::string& run)
    : file_(runners::lock_folder() / fmt::format("run-{:016x}", stable_hash(run))),
      lock_(FileLock::try_to_take(file_)) {
  if (!lock_) {
    fail("another infersweep is still at work on this run");
  }
}

RunClaim::~RunClaim() {
  std::error_code ignored;
  fs::remove(note_beside(file_), ignored);
  fs::remove(file_, ignored);
}

/// A link, since anybody may put a file into that folder, and a link is never written through.
fs::path RunClaim::abandoned_folder() const {
  std::error_code absent;
  return fs::read_symlink(note_beside(file_), absent);
}

void RunClaim::note_folder(const fs::path& folder) const {
  std::error_code ignored;
  fs::remove(note_beside(file_), ignored);
  fs::create_symlink(fs::absolute(folder), note_beside(file_), ignored);
}

}  // namespace infersweep::sweep
