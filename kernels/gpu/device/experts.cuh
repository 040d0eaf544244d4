#pragma once

// The kernels around the experts' two products: choosing, grouping by expert, and summing.

#include "gpu/device/outputs.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

class RowRouter {
 public:
  GPU_FUNCTION explicit RowRouter(const RouteArguments& arguments)
      : router_(arguments.router), shared_(*shared<RouteShared>()) {}

  GPU_FUNCTION void run(const float* logits, Route* routes) {
    score(logits);
    barrier();
    if (router_.groups > 1) {
      drop_groups();
    }
    // Lane i keeps the i-th choice.
    Route own{0, 0};
    Ranked previous = Ranked::first();
    for (int place = 0; place < router_.chosen; ++place) {
      Ranked best{-infinity, router_.experts - 1};
      for (int expert = lane_index(); expert < router_.experts; expert += lanes) {
        best.improve({shared_.merits[expert], expert}, previous);
      }
      previous = reduce_warp(best, Earlier{});
      if (lane_index() == place) {
        own = {previous.index, shared_.scores[previous.index]};
      }
    }
    if (router_.token_experts != nullptr && lane_index() < router_.chosen) {
      const float* listed = router_.token_experts + router_.tokens[block_index()] * router_.chosen;
      const auto expert = static_cast<int>(listed[lane_index()]);
      own = {expert, shared_.scores[expert]};
    }
    const float total = reduce_warp(own.weight, Add{}) + 1e-20F;
    if (lane_index() < router_.chosen) {
      own.weight *= router_.normalises ? router_.scale / total : router_.scale;
      routes[lane_index()] = own;
    }
  }

 private:
  [[nodiscard]] GPU_FUNCTION float own_score(float logit) const {
    if (router_.scoring == Scoring::sigmoid) {
      return sigmoid(logit);
    }
    // Adding one would cost a small exponential its digits, so its logarithm is a series.
    const float rest = fast_exp(-larger(logit, -logit));
    const float logarithm = rest < 0x1p-4F
                                ? rest * (1 - rest * (0.5F - rest * (1.0F / 3 - rest * 0.25F)))
                                : fast_log2(1 + rest) / log2_e;
    const float softplus = larger(logit, 0.0F) + logarithm;
    return softplus * inverse_root(softplus + 1e-36F);
  }

  GPU_FUNCTION void score(const float* logits) {
    const bool is_softmax = router_.scoring == Scoring::softmax;
    float peak = -infinity;
    float total = 0;
    if (is_softmax) {
      for (int expert = lane_index(); expert < router_.experts; expert += lanes) {
        peak = fast_max(peak, logits[expert]);
      }
      peak = reduce_warp(peak, Larger{});
      for (int expert = lane_index(); expert < router_.experts; expert += lanes) {
        total += fast_exp(logits[expert] - peak);
      }
      total = reduce_warp(total, Add{});
    }
    for (int expert = lane_index(); expert < router_.experts; expert += lanes) {
      const float logit = logits[expert];
      const float score = is_softmax ? fast_exp(logit - peak) / total : own_score(logit);
      const float merit =
          score + (router_.choice_bias == nullptr ? 0 : router_.choice_bias[expert]);
      shared_.scores[expert] = score;
      shared_.merits[expert] = merit > -infinity ? merit : 0;  // Choosing needs an order.
    }
  }

  GPU_FUNCTION void drop_groups() {
    const int size = router_.experts / router_.groups;
    if (const int group = lane_index(); group < router_.groups) {
      float best = -infinity;
      float second = -infinity;
      for (int expert = group * size; expert < (group + 1) * size; ++expert) {
        second = fast_max(second, smaller(best, shared_.merits[expert]));
        best = fast_max(best, shared_.merits[expert]);
      }
      shared_.group_merits[group] = best + second;
    }
    barrier();
    // A lane drops only the experts that it will itself offer.
    for (int expert = lane_index(); expert < router_.experts; expert += lanes) {
      const Ranked own{shared_.group_merits[expert / size], expert / size};
      int ahead = 0;
      for (int group = 0; group < router_.groups; ++group) {
        ahead += Ranked{shared_.group_merits[group], group}.precedes(own) ? 1 : 0;
      }
      if (ahead >= router_.kept_groups) {
        shared_.merits[expert] = -infinity;
      }
    }
  }

  const Router& router_;
  RouteShared& shared_;
};

/// A counting sort. The order within an expert depends on timing, but no row's result does.
GPU_FUNCTION void sort_routes_by_expert(const SortArguments& arguments) {
  SortShared& state = *shared<SortShared>();
  const int expert = thread_index();
  state.counts[expert] = 0;
  barrier();
  for (int route = thread_index(); route < arguments.route_count; route += max_experts) {
    if (const int chosen = arguments.routes[route].expert; arguments.map.holds(chosen)) {
      atomic_add(&state.counts[chosen - arguments.map.first], 1);
    }
  }
  barrier();

  // Threads past the last expert sum over all.
  int first_place = 0;
  int first_run = 0;
  for (int earlier = 0; earlier < smaller(expert, arguments.experts); ++earlier) {
    first_place += state.counts[earlier];
    first_run += (state.counts[earlier] + (1 << arguments.run_shift) - 1) >> arguments.run_shift;
  }
  state.next_places[expert] = first_place;
  if (expert < arguments.experts) {
    arguments.starts[expert] = first_place;
  }
  const int run_rows = 1 << arguments.run_shift;
  for (int done = 0; done < state.counts[expert]; done += run_rows) {
    arguments.runs[first_run++] = {expert, first_place + done,
                                   smaller(run_rows, state.counts[expert] - done)};
  }
  if (expert == max_experts - 1) {
    state.used_runs = first_run;
    arguments.starts[arguments.experts] = first_place + state.counts[expert];
  }
  barrier();

  for (int run = state.used_runs + thread_index(); run < arguments.run_count; run += max_experts) {
    arguments.runs[run] = {0, 0, 0};
  }
  for (int route = thread_index(); route < arguments.route_count; route += max_experts) {
    int place = -1;
    if (const int chosen = arguments.routes[route].expert; arguments.map.holds(chosen)) {
      place = atomic_add(&state.next_places[chosen - arguments.map.first], 1);
      arguments.order[place] = route;
    }
    arguments.places[route] = place;
  }
}

/// Sums in the order of the routes, whatever order their products ran in. A thread takes four
/// adjacent columns.
GPU_FUNCTION void combine_routes_of_row(const CombineArguments& arguments) {
  const LinearOutput& output = arguments.output;
  const int width = arguments.results.width;
  const int row = block_index() / row_slices(width);
  const int first =
      (block_index() % row_slices(width) * plain_block_threads + thread_index()) * slice_batch;
  if (first >= width) {
    return;
  }
  const std::size_t at = static_cast<std::size_t>(row) * output.stride + first;
  float sums[slice_batch] = {};
  if (output.epilogue == Epilogue::add) {
    add_outputs(output, at, width - first, sums);
  }
  // The result of a route that is not held is loaded too, so that no load waits for a branch.
  const auto add = [&](const Bf16* results, float weight, bool is_held) {
    float values[slice_batch];
    if (output.is_aligned) {
      const HalfPiece pairs = *reinterpret_cast<const HalfPiece*>(results + first);
      GPU_UNROLL
      for (int index = 0; index < slice_batch; ++index) {
        values[index] =
            index % 2 == 0 ? low_bf16(pairs.words[index / 2]) : high_bf16(pairs.words[index / 2]);
      }
    } else {
      GPU_UNROLL
      for (int index = 0; index < slice_batch; ++index) {
        values[index] = to_float(results[smaller(first + index, width - 1)]);
      }
    }
    GPU_UNROLL
    for (int index = 0; index < slice_batch; ++index) {
      sums[index] += is_held ? weight * values[index] : 0;
    }
  };
  const int chosen = arguments.routes.width;
  GPU_UNROLL_BY(4)
  for (int route = row * chosen; route < (row + 1) * chosen; ++route) {
    const Route taken = arguments.routes.data[route];
    const int place = arguments.places == nullptr ? route : larger(arguments.places[route], 0);
    add(arguments.results.row(place), taken.weight, arguments.map.holds(taken.expert));
  }
  if (arguments.shared_results != nullptr) {
    const Rows<const float>& gates = arguments.shared_gates;
    const float weight = gates.data == nullptr ? 1 : sigmoid(*gates.row(row));
    const float* results = arguments.shared_results + static_cast<std::size_t>(row) * width;
    GPU_UNROLL
    for (int index = 0; index < slice_batch; ++index) {
      sums[index] += weight * results[smaller(first + index, width - 1)];
    }
  }
  store_outputs(output, at, width - first, sums);
}

}  // namespace infersweep::kernels::gpu
