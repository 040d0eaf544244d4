#include "check/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "check/tiny_models.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/statistics.hpp"
#include "cpu/cpu_device.hpp"
#include "model/model.hpp"
#include "reference/reference_device.hpp"

namespace infersweep::check {
namespace {

constexpr int tiny_sequences = 4;
constexpr int tiny_length = 200;

/// The tokens that each sequence takes in each step. The repeated decode steps cross a page's edge
/// inside one captured graph.
constexpr int tiny_steps[][tiny_sequences] = {{150, 0, 0, 0}, {7, 61, 1, 0}, {1, 1, 1, 30},
                                              {1, 1, 1, 1},   {1, 1, 1, 1},  {1, 1, 1, 1},
                                              {0, 1, 1, 1},   {0, 0, 1, 0},  {1, 0, 0, 1}};

using Logits = std::vector<std::vector<float>>;

Logits run_tiny_model(kernels::Device& device, const TinyModel& tiny) {
  const model::Config config = model::read_config(JsonField::parse(tiny.config, tiny.name));
  // The CPU has no narrow inputs to compare with. The op cases cover them.
  const model::Options options{.precision = tiny.precision,
                               .max_length = tiny_length,
                               .max_sequences = tiny_sequences,
                               .cache_format = tiny.cache_format,
                               .narrows_inputs = false};
  const model::Capacity capacity =
      model::plan_capacity(config, options, device, device.available_bytes());
  model::Model model(config, capacity, *weights::make_synthetic(0), device);

  std::vector<std::int32_t> pages(capacity.pages);
  std::iota(pages.rbegin(), pages.rend(), 0);
  const std::size_t sequence_pages = pages.size() / tiny_sequences;
  std::vector<std::int32_t> tokens(tiny_sequences * tiny_length);
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    tokens[index] = static_cast<std::int32_t>(random_bits(0, index) % config.vocabulary);
  }

  Logits logits;
  int cached[tiny_sequences] = {};
  for (const auto& counts : tiny_steps) {
    std::vector<model::StepItem> items;
    for (int sequence = 0; sequence < tiny_sequences; ++sequence) {
      if (const int count = counts[sequence]; count > 0) {
        items.push_back(
            {std::span(tokens).subspan(sequence * tiny_length + cached[sequence], count),
             cached[sequence], std::span(pages).subspan(sequence * sequence_pages, sequence_pages),
             kernels::SampleRequest{}, tiny_sequences - 1 - sequence});
        cached[sequence] += count;
      }
    }
    const auto results = model.step(items);
    for (int result = 0; result < std::ssize(results); ++result) {
      const std::vector<float>& row = logits.emplace_back(model.read_logits(result));
      if (results[result].chosen.token != std::ranges::max_element(row) - row.begin()) {
        fail("a greedy token is not the one with the highest logit");
      }
    }
  }
  return logits;
}

double largest_logit_error(const Logits& expected, const Logits& actual) {
  double largest = 0;
  for (std::size_t row = 0; row < expected.size(); ++row) {
    const std::vector<double> values(expected[row].begin(), expected[row].end());
    const double spread = population_deviation(values);
    for (std::size_t token = 0; token < values.size(); ++token) {
      const double error = std::abs(actual[row][token] - values[token]) / spread;
      if (!std::isfinite(error)) {
        return std::numeric_limits<double>::infinity();
      }
      largest = std::max(largest, error);
    }
  }
  return largest;
}

}  // namespace

Agreement measure(std::string name, double tolerance, const std::function<double()>& find_error) {
  Agreement agreement{.name = std::move(name), .tolerance = tolerance};
  try {
    agreement.error = find_error();
  } catch (const Error& error) {
    agreement.failure = error.what();
  }
  return agreement;
}

void check_ops(kernels::Device& device, const OnAgreement& report, const Filter& wanted) {
  check_cases(device, kernels::cases::all_cases(), report, wanted);
}

void check_cases(kernels::Device& device, const std::vector<kernels::cases::OpCase>& cases,
                 const OnAgreement& report, const Filter& wanted) {
  const auto reference = kernels::reference::make_device(device.info());
  for (const kernels::cases::OpCase& op_case : cases) {
    if (!wanted || wanted(op_case.name)) {
      report(measure(op_case.name, op_case.tolerance, [&] {
        return kernels::cases::largest_error(op_case.run(*reference), op_case.run(device));
      }));
    }
  }
}

void check_tiny_models(kernels::Device& device, const OnAgreement& report, const Filter& wanted) {
  const auto cpu = kernels::cpu::make_device(1);
  for (const TinyModel& tiny : tiny_models()) {
    if (!wanted || wanted(tiny.name)) {
      report(measure(tiny.name, tiny.tolerance, [&] {
        return largest_logit_error(run_tiny_model(*cpu, tiny), run_tiny_model(device, tiny));
      }));
    }
  }
}

}  // namespace infersweep::check
