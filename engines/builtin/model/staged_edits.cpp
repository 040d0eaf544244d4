#include "model/staged_edits.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace infersweep::model {
namespace {

void append_edits(std::span<const SteeredToken> tokens, const OutputPenalties& penalties,
                  bool bars_stops, std::vector<kernels::LogitEdit>& edits) {
  for (const SteeredToken& steered : tokens) {
    const float bias =
        bars_stops && steered.is_stop != 0 ? -std::numeric_limits<float>::infinity() : steered.bias;
    const float penalty =
        steered.count > 0
            ? penalties.presence + penalties.frequency * static_cast<float>(steered.count)
            : 0;
    if (bias != 0 || penalty != 0) {
      edits.push_back({steered.token, bias, penalty, 0});
    }
  }
}

void count_draft(std::int32_t token, std::vector<SteeredToken>& tokens) {
  const auto found = std::ranges::find(tokens, token, &SteeredToken::token);
  ++(found != tokens.end() ? *found : tokens.emplace_back(SteeredToken{token})).count;
}

}  // namespace

void StagedEdits::clear() {
  edits_.clear();
  starts_.clear();
}

void StagedEdits::add(int first_sample, const Steering& steering,
                      std::span<const std::int32_t> drafts) {
  if (steering.tokens.empty() && !steering.penalties.any()) {
    return;
  }
  starts_.resize(first_sample + 1, edits_.size());
  append_edits(steering.tokens, steering.penalties, steering.samples_before_stop > 0, edits_);
  starts_.push_back(edits_.size());
  if (drafts.empty()) {
    return;
  }
  with_drafts_.assign(steering.tokens.begin(), steering.tokens.end());
  for (int later = 1; later <= std::ssize(drafts); ++later) {
    count_draft(drafts[later - 1], with_drafts_);
    append_edits(with_drafts_, steering.penalties, steering.samples_before_stop > later, edits_);
    starts_.push_back(edits_.size());
  }
}

void StagedEdits::sample_again(const StepBuffers& buffers, kernels::Device& device) const {
  const std::size_t room = buffers.logits.width;
  std::vector<std::int32_t> starts;
  for (int first = 0; first + 1 < std::ssize(starts_);) {
    const std::size_t base = starts_[first];
    if (starts_[first + 1] == base) {
      ++first;
      continue;
    }
    // A round takes as many adjacent samples as the buffer has room for.
    starts.clear();
    for (const std::size_t start : std::span(starts_).subspan(first)) {
      if (start - base > room) {
        break;
      }
      starts.push_back(static_cast<std::int32_t>(start - base));
    }
    const int count = static_cast<int>(starts.size()) - 1;
    if (count == 0) {
      throw std::logic_error("a sample has more edits than there are tokens");
    }
    device.upload(buffers.logit_edits, &edits_[base], starts.back() * sizeof(kernels::LogitEdit));
    device.upload(buffers.edit_starts, starts.data(), std::span(starts).size_bytes());
    device.sample(buffers.logits.slice(first, count), buffers.sample_requests + first,
                  buffers.seen_tokens.slice(first, count),
                  {buffers.logit_edits, buffers.edit_starts}, buffers.sample_results + first);
    first += count;
  }
}

}  // namespace infersweep::model
