#include "ingest/earlier_imports.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "inferencex/digest.hpp"
#include "inferencex/identity.hpp"
#include "store/store_writer.hpp"

namespace infersweep::ingest {

std::uint64_t hash_of(const Record& record) {
  if (const auto* attempt = std::get_if<Attempt>(&record)) {
    return stable_hash(attempt->sample.source_row);
  }
  if (const auto* eval = std::get_if<results::Eval>(&record)) {
    return stable_hash(eval->row);
  }
  if (const auto* count = std::get_if<results::SuccessCount>(&record)) {
    return stable_hash(fmt::format("{} {} {}", count->hardware, count->succeeded, count->total));
  }
  const auto* entry = std::get_if<results::ChangelogEntry>(&record);
  return entry == nullptr ? 0 : stable_hash(entry->json);
}

EarlierImports::EarlierImports(const results::Store& store, const results::Run& wanted) {
  using results::sqlite::Statement;
  Statement was_unnamed(store.database(), "SELECT 1 FROM runs WHERE id = ? AND origin != 0");
  Statement digests(store.database(), "SELECT digest FROM attempts WHERE run_id = ?");
  for (const results::Run& run : store.runs()) {
    if (run.state != "ingested" || run.branch != wanted.branch) {
      continue;
    }
    const std::size_t index = imports_.size();
    imports_.push_back({run, was_unnamed.bind({run.id}).step() && run.commit == wanted.commit});
    was_unnamed.reset();
    for (digests.bind({run.id}); digests.step();) {
      samples_.emplace(digests.integer(0), index);
    }
    const auto add_all = [&](const auto& records) {
      for (const auto& record : records) {
        others_.emplace(hash_of(record), index);
      }
    };
    add_all(store.evals(run));
    add_all(store.success_counts(run));
    add_all(store.changelog(run));
  }
}

const results::Run* EarlierImports::run_with(results::PreparedSample& prepared,
                                             bool is_from_folder) const {
  if (samples_.empty()) {
    return nullptr;
  }
  prepared.sample.key = results::key_of(prepared.sample.point);
  return find(samples_, results::digest_of(prepared.sample, prepared.values_digest),
              is_from_folder);
}

const results::Run* EarlierImports::run_with(const Record& record, bool is_from_folder) const {
  return find(others_, hash_of(record), is_from_folder);
}

const results::Run* EarlierImports::find(const Index& index, std::uint64_t hash,
                                         bool is_from_folder) const {
  const auto [first, last] = index.equal_range(hash);
  const auto found = std::find_if(first, last, [&](const auto& stored) {
    return is_from_folder || imports_[stored.second].is_alike;
  });
  return found == last ? nullptr : &imports_[found->second].run;
}

}  // namespace infersweep::ingest
