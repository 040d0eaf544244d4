#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ci/pairing.hpp"
#include "ci/settings.hpp"
#include "matrix/rows.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::ci {

class InFolder {
 public:
  explicit InFolder(const std::filesystem::path& folder);
  InFolder(const InFolder&) = delete;
  InFolder& operator=(const InFolder&) = delete;
  ~InFolder();

 private:
  std::filesystem::path earlier_;
};

/// The configs and recipes of the head, or of the base.
struct Checkout {
  std::filesystem::path root;  ///< It is absolute, and is the working folder of its jobs.
  std::filesystem::path head_root;
  matrix::Inputs inputs;
  recipes::RecipeBook recipes;
  runners::Site site;

  /// Returns the checkout in the working folder.
  static Checkout of_head(const Settings& settings);

  /// Writes the commit's files to `folder`. The site is the head's.
  static Checkout of_base(const Settings& settings, const std::string& commit,
                          const std::filesystem::path& folder);

  /// Gives the jobs their tunings' loads. `skipped` gets a line for each row that cannot be run.
  [[nodiscard]] std::vector<Job> jobs_of(const std::vector<matrix::Row>& rows,
                                         std::vector<std::string>& skipped) const;

  /// Throws if the configs lack one of the jobs.
  [[nodiscard]] std::vector<Job> jobs_at(const std::vector<JobKey>& job_keys) const;

  /// Returns the base's job for each point, with the head's workload and load. So the two differ
  /// only in their launches, and no change of the load can hide a slower one.
  [[nodiscard]] std::vector<Job> partners_of(const std::vector<PointPair>& points,
                                             const Checkout& head) const;

  [[nodiscard]] std::vector<Launch> launches() const;
};

}  // namespace infersweep::ci
