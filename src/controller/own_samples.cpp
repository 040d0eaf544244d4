#include "controller/own_samples.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "crypto/sha256.hpp"
#include "inferencex/identity.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::sweep {
namespace {

constexpr std::size_t most_bytes = 64 * mebibyte;  // That is the newest million samples.

/// Returns an empty path for a user with no home. The working folder may be the sender's.
fs::path file_of_hashes() {
  fs::path folder = environment_variable("XDG_STATE_HOME").value_or("");
  if (!folder.is_absolute()) {
    folder = fs::path(environment_variable("HOME").value_or("")) / ".local/state";
  }
  return folder.is_absolute() ? folder / "infersweep/own-samples" : fs::path();
}

/// It covers all that `rerun` makes a job from.
std::string hash_of(const results::Sample& sample) {
  std::string text;
  for (const std::string& part : {sample.config_key, results::key_of(sample.point),
                                  sample.source_row, sample.provenance.json}) {
    text += fmt::format("{} {}", part.size(), part);
  }
  return sha256_of_text(text);
}

}  // namespace

void remember_own_sample(const results::Sample& sample) {
  try {
    const fs::path file = file_of_hashes();
    make_folder(file.parent_path());
    File(file, File::Mode::append).write(hash_of(sample) + "\n");
  } catch (const Error&) {
    return;
  }
}

OwnSamples::OwnSamples() {
  const std::string text = read_tail(file_of_hashes(), most_bytes);
  for (const std::string_view line : split(text, '\n')) {
    hashes_.emplace(line);
  }
}

bool OwnSamples::contains(const results::Sample& sample) const {
  return hashes_.contains(hash_of(sample));
}

}  // namespace infersweep::sweep
