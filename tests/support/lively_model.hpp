#pragma once

#include "support/edited_checkpoint.hpp"

namespace infersweep::testing {

/// A seeded checkpoint with the layers of a fixture, and any MTP head that its family can have.
/// Four ranks can divide it. Unlike synthetic weights, each of its tensors moves the logits.
///
/// With a vocabulary of a few tokens, a draft that knows nothing is still often right.
class LivelyModel {
 public:
  explicit LivelyModel(const std::string& fixture_name, int vocabulary = 411);

  [[nodiscard]] const fs::path& folder() const { return folder_; }

 private:
  EditedCheckpoint checkpoint_;
  fs::path folder_;
};

}  // namespace infersweep::testing
