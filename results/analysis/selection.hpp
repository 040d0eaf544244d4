#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace infersweep::analysis {

/// The runs that a name stands for.
struct Selection {
  enum class Kind { run, branch, commit };

  std::string name;
  Kind kind = Kind::run;
  std::vector<results::Run> runs;  ///< The newest is first. It is never empty.
  std::vector<std::string> notes;
};

/// Puts each branch's runs in commit order, where git knows it. `runs` has the latest first.
std::vector<results::Run> in_commit_order(std::vector<results::Run> runs,
                                          const std::filesystem::path& repository);

/// `name` is that of a run, or else a branch, or else a commit. Throws if it is none of them.
Selection select(const results::Store& store, const std::string& name,
                 const std::filesystem::path& repository);

/// Selects the base of `head`. A branch gives only its runs at or before their merge base.
Selection select_base(const results::Store& store, const std::string& name, const Selection& head,
                      const std::filesystem::path& repository);

/// Returns the runs of the base's branch up to the base, newest first, without those of the head.
std::vector<results::Run> history_of(const results::Store& store, const Selection& base,
                                     const Selection& head,
                                     const std::filesystem::path& repository);

}  // namespace infersweep::analysis
