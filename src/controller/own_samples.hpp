#pragma once

// Anybody can write anything into a database and send it, so nothing in one can show who measured a
// sample. A file in the user's own state folder therefore has a hash of each sample that they did.

#include <set>
#include <string>

#include "samples/sample.hpp"

namespace infersweep::sweep {

/// `sample` must be as the database holds it. A failure is ignored, since `rerun` then only asks.
void remember_own_sample(const results::Sample& sample);

/// The samples that this user has measured from configs of their own choice.
class OwnSamples {
 public:
  OwnSamples();

  [[nodiscard]] bool contains(const results::Sample& sample) const;

 private:
  std::set<std::string, std::less<>> hashes_;
};

}  // namespace infersweep::sweep
