#pragma once

#include <vector>

#include "model/staged_edits.hpp"
#include "model/step_buffers.hpp"
#include "model/window_rings.hpp"

namespace infersweep::model {

/// A step whose inputs are on the device.
struct StepRows {
  kernels::Batch batch;  ///< It holds the rows of this rank's group.
  int samples = 0;

  /// All groups' rows meet in the feed-forward layers, where group g has those from edges[g].
  std::vector<int> edges;
  int first = 0;  ///< This group's rows start here.

  [[nodiscard]] int all() const { return edges.back(); }
};

/// The shape that a captured step has in every group. Empty sequences fill it up.
struct Padding {
  int sequences = 0;  ///< It is 0 for a step that is not padded.
  int rows_each = 0;
  int samples_each = 0;
};

/// Uploads steps. It keeps the host's copies for their capacity.
class Stager {
 public:
  Stager(const Config& config, const Capacity& capacity, const StepBuffers& buffers,
         kernels::Device& device)
      : capacity_(capacity), buffers_(buffers), device_(device), windows_(config, capacity) {}

  [[nodiscard]] const WindowRings& windows() const { return windows_; }

  /// The result lasts until the next call.
  const StepRows& stage(std::span<const StepItem> items, Pass pass, const Padding& padding);

  /// Returns the edits of the last step's samples.
  [[nodiscard]] const StagedEdits& edits() const { return edits_; }

  /// Returns how many rows of the last step score a prompt's token.
  [[nodiscard]] int scored_rows() const { return static_cast<int>(scored_rows_.size()); }

  /// Makes the step's samples of those rows from `first` on, as many as have room for their logits.
  const StepRows& stage_scores(int first);

  // These count the last step without its padding.
  [[nodiscard]] int real_rows() const { return real_rows_; }
  [[nodiscard]] int real_samples() const { return real_samples_; }

 private:
  void add(const StepItem& item, Pass pass);
  void add_seen_tokens(const StepItem& item, int draft_tokens);
  void add_scores(const StepItem& item);
  void add_padding(const Padding& padding);

  const Capacity& capacity_;
  const StepBuffers& buffers_;
  kernels::Device& device_;
  WindowRings windows_;
  StepRows rows_;
  int real_rows_ = 0;
  int real_samples_ = 0;

  std::vector<std::int32_t> tokens_;
  std::vector<std::int32_t> row_sequences_;
  std::vector<kernels::SequenceSpan> sequences_;
  std::vector<std::int32_t> pages_;
  std::vector<std::int32_t> sampled_rows_;
  std::vector<kernels::SampleRequest> sample_requests_;
  /// It ends with the last row that has a penalty.
  std::vector<kernels::TokenSetWord> seen_tokens_;
  StagedEdits edits_;
  std::vector<std::int32_t> scored_rows_;
  std::vector<kernels::SampleRequest> score_requests_;
};

}  // namespace infersweep::model
