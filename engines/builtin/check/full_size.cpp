// The checks that only real hardware can run.

#include <fmt/core.h>

#include "cases/staging.hpp"
#include "check/agreement.hpp"
#include "check/trial.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::check {
namespace {

using namespace kernels;

constexpr int prompt_rows = 8192;
constexpr int full_size_checked_rows = 24;

struct FullSize {
  const char* label;
  Problem problem;
  std::vector<int> rows;
};

WeightShape shape_of(WeightFormat format, int rows, int columns, bool gated = false) {
  return {format, rows, columns, gated, is_coded(format)};
}

ExpertProblem experts_of(WeightFormat format, int hidden, int width, int count, int chosen) {
  return {shape_of(format, 2 * width, hidden, true),
          shape_of(format, hidden, width),
          false,
          count,
          count,
          chosen};
}

std::vector<FullSize> full_sizes() {
  using enum WeightFormat;
  // A prompt's last chunk is seldom a round number of rows.
  const std::vector<int> steps = {1, 8, 64, 128, prompt_rows - 3};
  std::vector<FullSize> all = {
      {"Llama-3.1-8B", AttentionProblem{{32, 8, 128}}, {prompt_rows}},
      {"Qwen3.5", AttentionProblem{{4, 1, 256}, CacheFormat::fp8}, {prompt_rows - 3}},
      {"DeepSeek-R1", LatentProblem{{16, 512, 128, 64, 128}}, {prompt_rows}},
      {"Qwen3-30B", experts_of(fp8, 2048, 768, 128, 8), steps},
      {"DeepSeek-R1", experts_of(fp8, 7168, 256, 256, 8), steps},
      {"above 4 GiB", LinearProblem{shape_of(bf16, 36'000 * 8, 8192)}, {1, 64, 136}},
      {"above 4 GiB", experts_of(fp8, 7168, 1024, 256, 8), {1, 64, 2048}}};
  for (const WeightFormat format : weight_formats) {
    all.push_back({"Llama-3.1-8B", LinearProblem{shape_of(format, 4096, 14336)}, steps});
  }
  for (const WeightFormat format : {bf16, fp8}) {
    all.push_back({"Llama-3.1-8B", LinearProblem{shape_of(format, 2 * 14336, 4096, true)}, steps});
  }
  return all;
}

StepLimits limits_for(const Problem& problem, int rows) {
  StepLimits limits{.rows = rows, .sequences = 1, .reach = rows, .narrows_fp8 = true};
  if (const auto* linear = std::get_if<LinearProblem>(&problem)) {
    const WeightShape& shape = linear->weight;
    limits.linear_columns = std::max(shape.columns, shape.gated ? shape.rows / 2 : 0);
    limits.coded_weights = is_coded(shape.format) ? std::size_t(shape.rows) * shape.columns : 0;
  } else if (const auto* experts = std::get_if<ExpertProblem>(&problem)) {
    limits.experts = {experts->experts, experts->chosen, experts->down.rows, experts->down.columns};
  } else if (const auto* latent = std::get_if<LatentProblem>(&problem)) {
    limits.latent = {.heads = latent->layout.heads, .mixed = latent->layout};
  } else {
    limits.heads = std::get<AttentionProblem>(problem).heads;
    limits.cache_format = std::get<AttentionProblem>(problem).format;
  }
  return limits;
}

void check_candidates(Device& device, const FullSize& size, const OnAgreement& report) {
  device.reserve_workspace(limits_for(size.problem, size.rows.back()));
  const auto trial = make_trial(device, size.problem, size.rows.back());
  for (const int rows : size.rows) {
    const Problem problem = with_rows(size.problem, rows);
    const std::string name = name_of(problem);
    for (const std::string& candidate : device.candidates(problem)) {
      device.choose({{name, candidate}});
      report(measure(fmt::format("{}: {} (run with {}) on {}", size.label, name, rows, candidate),
                     trial->tolerance(),
                     [&] { return trial->error(rows, full_size_checked_rows); }));
    }
  }
}

}  // namespace

void check_full_size(Device& device, const OnAgreement& report, const Filter& wanted) {
  check_cases(device, cases::full_size_cases(), report, wanted);
  for (const FullSize& size : full_sizes()) {
    const std::string name = fmt::format("{}: {}", size.label, name_of(size.problem));
    try {
      if (!wanted || wanted(name)) {
        check_candidates(device, size, report);
      }
    } catch (const Error& error) {
      report({.name = name, .failure = error.what()});
    }
    device.choose({});
  }
}

void check_collectives(Device& device, const OnAgreement& report) {
  report(measure("collectives in a group of one", 0, [&] {
    const auto comm = device.join_group(device.new_group_id(), 0, 1);
    cases::Staging staging(device, 0);
    const auto values = staging.random_rows<Bf16>(1, 1000);
    const std::vector<float> before = staging.get(values);
    const std::vector<std::size_t> edges = {0, before.size()};
    const Replay step = device.capture([&] {
      comm->all_reduce_bf16(values.data, before.size());
      comm->reduce_scatter_bf16(values.data, edges);
      comm->all_gather(reinterpret_cast<std::byte*>(values.data), edges);
    });
    step();
    return cases::largest_error(before, staging.get(values));
  }));
}

}  // namespace infersweep::check
