#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "engine_cli/commands.hpp"
#include "platform/machine.hpp"

namespace infersweep::engine_cli {
namespace {

void print_json(Json result, const bench::Workload& workload, const bench::BenchResult& report) {
  result.update({{"input_len", workload.input_length},
                 {"output_len", workload.output_length},
                 {"batch_size", workload.batch_size},
                 {"repetitions", workload.repetitions},
                 {"prefill_tok_s", report.prefill.median},
                 {"prefill_tok_s_range", {report.prefill.slowest, report.prefill.fastest}},
                 {"decode_tok_s", report.decode.median},
                 {"decode_tok_s_range", {report.decode.slowest, report.decode.fastest}},
                 {"prefill_matrix_share", report.prefill_matrix_share},
                 {"decode_bandwidth_share", report.decode_bandwidth_share},
                 {"decode_matrix_share", report.decode_matrix_share}});
  result.update(describe(report.rates));
  result["peak_memory_bytes"] = peak_resident_memory();
  fmt::print("{}\n", to_text(result, 2));
}

void print_table(const bench::BenchResult& report) {
  const auto print_speed = [](const char* phase, const bench::Speed& speed, double share,
                              const char* limit) {
    fmt::print("{:<9}{:.1f} tok/s ({:.1f} to {:.1f}), {:.0f}% of the measured {}\n", phase,
               speed.median, speed.slowest, speed.fastest, 100 * share, limit);
  };
  print_speed("prefill", report.prefill, report.prefill_matrix_share, "matrix rate");
  if (report.decode_bandwidth_share >= report.decode_matrix_share) {
    print_speed("decode", report.decode, report.decode_bandwidth_share, "memory bandwidth");
  } else {
    print_speed("decode", report.decode, report.decode_matrix_share, "matrix rate");
  }
  fmt::print("{}\n", summarise(report.rates));
}

void print_memory(const model::Capacity& capacity, bool on_gpu) {
  const std::uint64_t peak = peak_resident_memory();
  const std::uint64_t cache_bytes = capacity.kv_cache_bytes + capacity.state_bytes;
  if (on_gpu) {
    fmt::print("memory   {} of weights, {} of KV cache and {} of scratch; {} at peak on the host\n",
               format_bytes(capacity.weight_bytes), format_bytes(cache_bytes),
               format_bytes(capacity.scratch_bytes), format_bytes(peak));
    return;
  }
  const auto needed = static_cast<double>(capacity.weight_bytes + cache_bytes);
  fmt::print("memory   {} at peak, {:.1f}% over weights ({}) and KV cache ({})\n",
             format_bytes(peak), 100 * (static_cast<double>(peak) / needed - 1),
             format_bytes(capacity.weight_bytes), format_bytes(cache_bytes));
}

}  // namespace

int run_bench(const ModelFlags& model_flags, const bench::Workload& workload,
              const std::string& format) {
  if (model_flags.options.topology.ranks != 1) {
    fail(
        "bench times one device, so --tensor-parallel-size must be 1; 'infersweep run' measures "
        "more");
  }
  ModelSetup setup(model_flags, [&](const model::Options& options) {
    return bench::fit_to_workload(options, workload);
  });
  model::Model& model = setup.load();
  const bench::BenchResult report = bench::run(model, setup.device(), workload);
  if (format == "json") {
    print_json(setup.describe(), workload, report);
  } else {
    if (model_flags.synthetic()) {
      fmt::print("weights  synthetic\n");
    } else if (!setup.quantised_from().empty()) {
      fmt::print("weights  quantised at load from {}\n", setup.quantised_from());
    }
    print_table(report);
    print_memory(model.capacity(), setup.device().info().memory_bytes > 0);
  }
  return 0;
}

}  // namespace infersweep::engine_cli
