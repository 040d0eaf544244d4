#include "planning/sent_prompts.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "http/url.hpp"
#include "json/json_files.hpp"
#include "platform/file_lock.hpp"
#include "platform/files.hpp"
#include "runners/devices/reservation.hpp"

namespace infersweep::sweep {
namespace {

std::string address_of(const std::string& url) {
  const std::optional<Url> parts = Url::parse(url);
  return parts ? fmt::format("{}:{}", parts->is_loopback() ? "localhost" : parts->host, parts->port)
               : url;
}

/// Returns the first record's hash and the few lowest. A file that has grown keeps the first, and
/// one that has been shuffled or cut down is likely to keep some of the lowest.
std::set<std::uint64_t> signature_of(const JsonRecords& records) {
  constexpr std::size_t lowest = 8;
  std::set<std::uint64_t> hashes;
  for (std::size_t index = 0; index < records.size(); ++index) {
    hashes.insert(random_bits(stable_hash(records.text_at(index)), 0));
    if (hashes.size() > lowest) {
      hashes.erase(std::prev(hashes.end()));
    }
  }
  hashes.insert(random_bits(stable_hash(records.text_at(0)), 0));
  return hashes;
}

}  // namespace

bool reports_cache(const load::Measurement& measurement) {
  return measurement.from_metrics ||
         std::ranges::any_of(measurement.records, [](const load::Record& record) {
           return record.cached_tokens.has_value();
         });
}

std::vector<std::string> files_sent_to(const std::string& url,
                                       const std::vector<results::SentFile>& files) {
  std::vector<std::string> fingerprints;
  for (const results::SentFile& file : files) {
    if (address_of(file.url) == address_of(url)) {
      fingerprints.push_back(file.fingerprint);
    }
  }
  return fingerprints;
}

bool note_sending(const std::string& url, const fs::path& file,
                  const std::vector<std::string>& sent_files) {
  const JsonRecords records(file);
  bool was_sent = std::ranges::count(sent_files, fmt::format("{:016x}", records.fingerprint())) > 0;
  for (const std::uint64_t hash : signature_of(records)) {
    const fs::path mark =
        runners::lock_folder() /
        fmt::format("sent-{:016x}", random_bits(hash, stable_hash(address_of(url))));
    was_sent = was_sent || is_file(mark);
    FileLock::try_to_take(mark);  // That makes the file safely, in a folder which all users share.
  }
  return was_sent;
}

}  // namespace infersweep::sweep
