#pragma once

#include <cstdint>
#include <vector>

#include "ingest/record.hpp"
#include "store/store.hpp"
#include "store/store_writer.hpp"

namespace infersweep::ingest {

/// What earlier imports stored under one branch. Files that name no run would otherwise be stored
/// again whenever their folder has grown, and the copies would pass for further measurements.
class EarlierImports {
 public:
  /// `wanted` has the branch and the commit of the present import.
  EarlierImports(const results::Store& store, const results::Run& wanted);

  /// Returns the run that has this sample. A file that the user names may be imported under several
  /// commits, but what is left in a folder belongs to the commit that it first came with.
  [[nodiscard]] const results::Run* run_with(results::PreparedSample& prepared,
                                             bool is_from_folder) const;

  /// Does the same for an eval, a success count or a changelog entry.
  [[nodiscard]] const results::Run* run_with(const Record& record, bool is_from_folder) const;

 private:
  struct Import {
    results::Run run;
    bool is_alike = false;  ///< It has the same commit, and it was not named either.
  };

  /// It leads from a record's hash to the places in `imports_` of the runs that have it.
  using Index = std::unordered_multimap<std::uint64_t, std::size_t>;

  [[nodiscard]] const results::Run* find(const Index& index, std::uint64_t hash,
                                         bool is_from_folder) const;

  std::vector<Import> imports_;
  Index samples_;
  Index others_;
};

std::uint64_t hash_of(const Record& record);

}  // namespace infersweep::ingest
