#pragma once

// The kernels around the experts' two products: choosing, grouping by expert, and summing.

#include "gpu/device/reduce.cuh"
#include "gpu/device/row_slice.cuh"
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
    const float total = reduce_warp(own.weight, Add{}) + 1e-20F;
    if (lane_index() < router_.chosen) {
      own.weight *= router_.normalises ? router_.scale / total : router_.scale;
      routes[lane_index()] = own;
    }
  }

 private:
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
      const float score = is_softmax ? fast_exp(logit - peak) / total : sigmoid(logit);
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
  const int run_rows = 1 << arguments.run_shift;
  for (int done = 0; done < state.counts[expert]; done += run_rows) {
    arguments.runs[first_run++] = {expert, first_place + done,
                                   smaller(run_rows, state.counts[expert] - done)};
  }
  if (expert == max_experts - 1) {
    state.used_runs = first_run;
  }
  barrier();

  for (int run = state.used_runs + thread_index(); run < arguments.run_count; run += max_experts) {
    arguments.runs[run] = {0, 0, 0};
  }
  for (int route = thread_index(); route < arguments.route_count; route += max_experts) {
    if (const int chosen = arguments.routes[route].expert; arguments.map.holds(chosen)) {
      arguments.order[atomic_add(&state.next_places[chosen - arguments.map.first], 1)] = route;
    }
  }
}

/// Sums in the order of the routes, whatever order their products ran in.
GPU_FUNCTION void combine_routes_of_row(const CombineArguments& arguments) {
  constexpr int batch = slice_batch;
  const int width = arguments.output.width;
  const RowSlice slice(width);
  const int chosen = arguments.routes.width;
  const Bf16* results = arguments.results + static_cast<std::size_t>(slice.row) * chosen * width;
  float* output = arguments.output.row(slice.row);

  float sums[batch];
  GPU_UNROLL
  for (int index = 0; index < batch; ++index) {
    sums[index] = output[smaller(slice.column(index), width - 1)];
  }
  GPU_UNROLL_BY(4)
  for (int route = 0; route < chosen; ++route) {
    const Route taken = arguments.routes.row(slice.row)[route];
    const bool is_held = arguments.map.holds(taken.expert);
    GPU_UNROLL
    for (int index = 0; index < batch; ++index) {
      const Bf16 result = results[route * width + smaller(slice.column(index), width - 1)];
      sums[index] += is_held ? taken.weight * to_float(result) : 0;
    }
  }
  GPU_UNROLL
  for (int index = 0; index < batch; ++index) {
    if (slice.column(index) < width) {
      output[slice.column(index)] = sums[index];
    }
  }
}

}  // namespace infersweep::kernels::gpu
