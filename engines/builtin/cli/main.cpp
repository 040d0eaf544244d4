#include "engine_cli/commands.hpp"
#include "engine_cli/kernel_choice.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "terminal/command_line.hpp"
#include "text/chat_template.hpp"

namespace infersweep::engine_cli {
namespace {

constexpr int max_length = 1 << 24;
constexpr int max_batch = 1 << 16;
constexpr int max_ranks = 1024;
constexpr int max_speculative_tokens = 16;

void add_choice(CLI::App& command, const char* name, std::string& value,
                const std::vector<std::string>& choices, const char* help) {
  command.add_option(name, value, help)->check(CLI::IsMember(choices))->capture_default_str();
}

CLI::Option* add_count(CLI::App& command, const char* name, int& value, int highest,
                       const char* help) {
  return command.add_option(name, value, help)->check(CLI::Range(1, highest));
}

void add_source_flags(CLI::App& command, ModelFlags& flags) {
  command.add_option("--model", flags.model, "A folder or a Hugging Face model id")->required();
  command.add_option("--revision", flags.revision, "A branch, tag or commit on the hub [main]");
}

std::string check_share(const std::string& text) {
  const double share = std::strtod(text.c_str(), nullptr);
  return share > 0 && share <= 1 ? "" : "expected a number above 0 and at most 1";
}

/// CLI11's own ranges let a NaN through.
auto check_number(double lowest, double highest) {
  return [=](const std::string& text) {
    const double number = std::strtod(text.c_str(), nullptr);
    return number >= lowest && number <= highest
               ? ""
               : fmt::format("expected a number from {} to {}", lowest, highest);
  };
}

std::string check_seconds(const std::string& text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds >= 0.1 && seconds <= 86400 ? "" : "expected seconds from 0.1 to 86400";
}

/// CLI11 reads the variables of every command, and commands share their flags' values. A variable
/// would then overwrite a flag that was given, through a command that was not.
void read_variables_only_if_chosen(CLI::App& command) {
  std::vector<std::pair<CLI::Option*, std::string>> variables;
  for (CLI::Option* option : command.get_options()) {
    variables.emplace_back(option, option->get_envname());
    option->envname("");
  }
  command.preparse_callback([variables](std::size_t /*arguments*/) {
    for (const auto& [option, name] : variables) {
      option->envname(name);
    }
  });
}

void add_device_flags(CLI::App& command, DeviceFlags& flags) {
  add_choice(command, "--device", flags.device, {"cpu", "cuda", "hip"},
             "Where to run; cuda and hip take the first visible GPU");
  add_count(command, "--threads", flags.threads, 1024, "CPU threads [all that we may use]");
  add_choice(command, "--cpu-kernels", flags.cpu_kernels, {"auto", "avx512", "avx2", "portable"},
             "The instruction set");
  add_choice(command, "--gpu-tiles", flags.gpu_tiles, {"auto", "portable"},
             "portable does without the GPU's matrix instructions");
  command
      .add_option(
          "--gpu-library", flags.gpu_library,
          "The vendor's libraries to use: auto, none, or some of products,experts,attention")
      ->envname("INFERSWEEP_GPU_LIBRARY")
      ->check(check_library_names)
      ->capture_default_str();
}

void add_tuning_flags(CLI::App& command, DeviceFlags& flags) {
  command
      .add_option("--gpu-tuning", flags.gpu_tuning,
                  "auto chooses kernels by measuring, once for each shape; none takes the defaults")
      ->envname("INFERSWEEP_GPU_TUNING")
      ->check(CLI::IsMember({"auto", "none"}))
      ->capture_default_str();
  command
      .add_option("--gpu-choices", flags.gpu_choices,
                  "A JSON file that pins those choices, such as an earlier answer of /version")
      ->envname("INFERSWEEP_GPU_CHOICES");
}

/// These say in what form a model runs, whichever weights it has.
void add_form_flags(CLI::App& command, ModelFlags& flags) {
  add_choice(command, "--precision", flags.precision,
             {"auto", "bf16", "int8", "fp8", "fp4", "int4"},
             "The weights' format; auto is the checkpoint's, and a bf16 one is converted at load");
  add_choice(command, "--fp4-format", flags.fp4_format, {"auto", "nvfp4", "mxfp4"},
             "Which fp4; auto is the checkpoint's, or else nvfp4");
  add_device_flags(command, flags.device);
  add_tuning_flags(command, flags.device);
  add_choice(command, "--gpu-inputs", flags.gpu_inputs, {"auto", "bf16"},
             "bf16 does without the GPU's FP8 and FP4 matrix instructions, which round the inputs");
  command
      .add_option("--gpu-memory-utilization", flags.options.gpu_memory_share,
                  "The share of a GPU's memory for weights, scratch and KV cache together")
      ->check(check_share)
      ->capture_default_str();
  add_choice(command, "--kv-cache-dtype", flags.kv_cache_dtype,
             {"auto", "bf16", "bfloat16", "fp8", "fp8_e4m3"},
             "The KV cache's format; auto is bf16");
}

void add_model_flags(CLI::App& command, ModelFlags& flags) {
  add_source_flags(command, flags);
  add_choice(command, "--load-format", flags.load_format, {"auto", "safetensors", "dummy"},
             "dummy makes seeded synthetic weights from config.json alone");
  command.add_option("--seed", flags.seed, "The seed of synthetic weights and acceptance")
      ->capture_default_str();
  add_form_flags(command, flags);
  command
      .add_option("--step-timeout", flags.step_timeout,
                  "Seconds after which a step on a GPU counts as hung, and every request fails")
      ->check(check_seconds)
      ->capture_default_str();
  add_count(command, "--tensor-parallel-size", flags.options.topology.ranks, max_ranks,
            "Ranks, each a process with a GPU or a share of the CPUs; only for serve");
  command.add_flag("--offload-experts", flags.offloads_experts,
                   "Keep routed experts in host memory");
  command
      .add_option("--expert-slots", flags.offload.slots,
                  "Offloaded experts on the device at once [as many as fit]")
      ->check(CLI::Range(2, 1 << 20));
  command
      .add_option("--expert-copy-share", flags.offload.copied_share,
                  "Of the missed experts, those that are copied and not computed on the CPU [by "
                  "measurement]")
      ->check(check_share);
  add_count(command, "--max-num-batched-tokens", flags.options.max_step_tokens, max_batch,
            "The most tokens in one step; longer prompts are taken in chunks [256 on a CPU, "
            "2048 or 8192 on a GPU]");
  command.add_flag("--allow-long-context", flags.options.allow_long_context,
                   "Allow lengths past the model's trained context");
}

void add_rank_flags(CLI::App& command, ModelFlags& model, ServeFlags& flags) {
  model::Topology& topology = model.options.topology;
  add_count(command, "--expert-parallel-size", topology.expert_groups, max_ranks,
            "Sets of ranks among which the experts are dealt out; it divides the ranks");
  command.add_flag("--enable-dp-attention", topology.splits_sequences,
                   "Give each rank all heads and its own sequences");
  add_count(command, "--pipeline-parallel-size", model.pipeline_stages, max_ranks,
            "Only 1 is supported");
  add_count(command, "--nnodes", flags.nodes, max_ranks,
            "Nodes, on each of which this command runs");
  command.add_option("--node-rank", flags.node, "This node's number; node 0 serves")
      ->check(CLI::Range(0, max_ranks));
  command.add_option("--dist-init-addr", flags.front_address,
                     "HOST:PORT at which node 0 waits for the others");
  command.add_option("--rank-of", flags.rank_of)->group("");
  command.add_option("--rank", flags.rank)->check(CLI::Range(0, max_ranks))->group("");

  add_choice(command, "--role", flags.role, {"server", "prefill", "decode"},
             "The last two are workers behind 'route'");
  command
      .add_option("--peer-port", flags.peer_port,
                  "A worker's port for the router and other workers [any free one]")
      ->check(CLI::Range(0, 65535));
}

void add_speculation_flags(CLI::App& command, ModelFlags& flags) {
  add_choice(command, "--speculative-method", flags.speculative_method,
             {"none", "mtp", "draft_model"},
             "What makes the draft tokens: the model's own MTP layer, or --draft-model");
  add_count(command, "--num-speculative-tokens", flags.speculative_tokens, max_speculative_tokens,
            "Draft tokens in each step [3]");
  command.add_option("--draft-model", flags.draft_model, "A small model with the same vocabulary");
  command
      .add_option("--synthetic-acceptance-length", flags.acceptance_length,
                  "Force this many tokens from each verification on average, from 1 to 1 + the "
                  "draft tokens; the output is then not the model's own")
      ->check(check_number(1, 1 + max_speculative_tokens));
}

void add_prefix_cache_flags(CLI::App& command, ModelFlags& flags) {
  command.add_flag("--enable-prefix-caching", flags.options.caches_prefixes,
                   "Reuse the cache of earlier prompts that began alike");
  command
      .add_option("--kv-offloading-size", flags.host_cache_gib,
                  "GiB of host memory, over all ranks, for what the prefix cache evicts; any but 0 "
                  "turns that cache on")
      ->check(check_number(0, max_length))
      ->capture_default_str();
  add_count(
      command, "--state-snapshots", flags.options.snapshots, max_length,
      "The recurrent states or windows that the prefix cache keeps on the device [by memory]");
}

void add_http_flags(CLI::App& command, ServeFlags& flags) {
  command.add_option("--host", flags.host, "The address to listen on")->capture_default_str();
  command.add_option("--port", flags.port, "The port; 0 takes any free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command
      .add_option("--api-key", flags.api_key,
                  "A bearer token that requests must carry; any --host but loopback needs one")
      ->envname("INFERSWEEP_API_KEY");
  command.add_flag("--allow-no-key", flags.allows_no_key,
                   "Listen beyond loopback without a key, open to all who can reach the port");
  command
      .add_option("--heartbeat-timeout", flags.heartbeat_seconds,
                  "Seconds of silence after which a rank or worker counts as frozen")
      ->check(check_seconds)
      ->capture_default_str();
  add_count(command, "--max-connections", flags.http_limits.connections, max_length,
            "Further clients get a 503")
      ->capture_default_str();
  add_count(command, "--max-open-sequences", flags.open_sequences, max_length,
            "The most that run or wait; further requests get a 503")
      ->capture_default_str();
  command
      .add_option("--request-read-timeout", flags.http_limits.read_seconds,
                  "Seconds in which a request must arrive, or else gets a 408")
      ->check(check_seconds)
      ->capture_default_str();
}

/// As in vLLM, a value with a brace that names no file is the template itself.
std::string read_chat_template(const std::string& value) {
  if (!is_file(value) && !contains(value, "{")) {
    throw CLI::ValidationError("--chat-template", fmt::format("there is no file '{}'", value));
  }
  std::string source = is_file(value) ? read_file(value, mebibyte) : value;
  if (source.empty()) {
    throw CLI::ValidationError("--chat-template", fmt::format("'{}' is empty", value));
  }
  return source;
}

void add_chat_flags(CLI::App& command, TextFlags& flags) {
  std::vector<std::string> formats = text::chat_format_names();
  formats.insert(formats.begin(), "auto");
  add_choice(command, "--chat-format", flags.chat_format, formats,
             "A bundled chat template; auto runs the model's own");
  command
      .add_option_function<std::string>(
          "--chat-template",
          [&flags](const std::string& value) { flags.chat_template = read_chat_template(value); },
          "A Jinja chat template to run in place of the model's own")
      ->type_name("FILE")
      ->excludes("--chat-format");
}

void add_serve_flags(CLI::App& command, model::Options& options, ServeFlags& flags) {
  add_http_flags(command, flags);
  command.add_option("--served-model-name", flags.served_model_name,
                     "The model's name in the API [as --model]");
  add_chat_flags(command, flags.text);
  add_choice(command, "--generation-config", flags.text.generation_config, {"auto", "none"},
             "auto takes a request's sampling defaults from the model's generation_config.json");
  add_choice(command, "--reasoning-parser", flags.text.parsers.reasoning,
             server::reasoning_parser_names(), "How a chat's reasoning is told from its answer");
  add_choice(command, "--tool-call-parser", flags.text.parsers.tool_calls,
             server::tool_call_parser_names(), "How the model writes tool calls");
  add_count(command, "--max-model-len", options.max_length, max_length,
            "The most tokens in a prompt and its output [the trained context]");
  add_count(command, "--max-num-seqs", options.max_sequences, max_batch,
            "The most sequences that run at once")
      ->capture_default_str();
  command
      .add_option("--kv-cache-memory-bytes", options.kv_cache_bytes,
                  "The KV cache's size, such as 4GiB [as needed, within a share of memory]")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description("SIZE"));
}

void add_bench_flags(CLI::App& command, bench::Workload& workload, std::string& format) {
  add_count(command, "--input-len", workload.input_length, max_length / 2, "Tokens in each prompt")
      ->capture_default_str();
  add_count(command, "--output-len", workload.output_length, max_length / 2, "Decode steps")
      ->capture_default_str();
  add_count(command, "--batch-size", workload.batch_size, max_batch, "Sequences")
      ->capture_default_str();
  add_count(command, "--repetitions", workload.repetitions, 1000, "Timed runs")
      ->capture_default_str();
  command.add_option("--warmups", workload.warmups, "Prefills before the timed runs")
      ->check(CLI::Range(0, 1000))
      ->capture_default_str();
  add_choice(command, "--format", format, {"table", "json"}, "How to print the result");
}

void add_step_flags(CLI::App& command, ModelFlags& model, StepFlags& flags) {
  add_source_flags(command, model);
  add_form_flags(command, model);
  add_count(command, "--layers", flags.layers, max_batch,
            "Load only this many of the last layers [all]");
  add_count(command, "--tensor-parallel-size", model.options.topology.ranks, max_ranks,
            "Time the first of this many ranks, with no collectives");
  command.add_option("--batch-sizes", flags.plan.batch_sizes, "Sequences in each decode step")
      ->delimiter(',')
      ->check(CLI::Range(1, max_batch))
      ->capture_default_str();
  add_count(command, "--context", flags.plan.context, max_length / 2,
            "Tokens that each of those has before")
      ->capture_default_str();
  add_count(command, "--input-len", flags.plan.input_length, max_length / 2, "Tokens in the prompt")
      ->capture_default_str();
  add_choice(command, "--format", flags.format, {"table", "json"}, "How to print the result");
}

void add_perplexity_flags(CLI::App& command, PerplexityFlags& flags) {
  command.add_option("--text-file", flags.text_file, "Text in UTF-8")->required();
  command
      .add_option("--window", flags.window, "Tokens in each of the pieces that are scored apart")
      ->check(CLI::Range(2, max_length))
      ->capture_default_str();
  add_choice(command, "--format", flags.format, {"table", "json"}, "How to print the result");
}

void add_check_flags(CLI::App& command, CheckFlags& flags) {
  command.add_option("--model", flags.model,
                     "Time the kernels at this model's shape [Llama-3.1-8B's on a GPU]");
  add_count(command, "--input-len", flags.input_length, max_batch, "Tokens in the timed prompt");
  command.add_option("--only", flags.only,
                     "Only the cases whose names hold this text, and the dense tiny models");
  command
      .add_option("--stages", flags.stages, "What to run [cases, on a GPU full-size, and timings]")
      ->delimiter(',')
      ->check(CLI::IsMember({"cases", "full-size", "collectives", "timings"}));
  add_choice(command, "--format", flags.format, {"table", "json"}, "How to print the result");
}

int run(int argc, char** argv) {
  CLI::App app("The built-in inference engine of infersweep.", "infersweep-engine");
  app.footer("Example:\n  infersweep-engine serve --model Qwen/Qwen3-0.6B --device cuda");
  ModelFlags model_flags;

  ServeFlags serve_flags;
  CLI::App& serve_command = *app.add_subcommand("serve", "Serve a model over the OpenAI API");
  serve_command.footer(
      "Example:\n  infersweep-engine serve --model HuggingFaceTB/SmolLM2-135M-Instruct");
  add_model_flags(serve_command, model_flags);
  add_serve_flags(serve_command, model_flags.options, serve_flags);
  add_rank_flags(serve_command, model_flags, serve_flags);
  add_prefix_cache_flags(serve_command, model_flags);
  add_speculation_flags(serve_command, model_flags);
  serve_command.add_option("--profile-dir", model_flags.profile_folder,
                           "Where POST /start_profile and /stop_profile leave a trace");

  RouteFlags workers;
  CLI::App& route_command = *app.add_subcommand("route", "Serve through several workers");
  route_command.footer(
      "Example:\n  infersweep-engine route --prefill http://a:8000 --decode http://b:8000");
  add_http_flags(route_command, serve_flags);
  route_command.add_option("--prefill", workers.prefill, "The URL of each prefill worker");
  route_command.add_option("--decode", workers.decode, "The URL of each decode worker");
  route_command.add_option("--worker", workers.aggregated,
                           "The URL of each ordinary server, in place of those two");

  bench::Workload workload;
  std::string format = "table";
  CLI::App& bench_command =
      *app.add_subcommand("bench", "Time prefill and decode against this machine's limits");
  bench_command.footer(
      "Example:\n  infersweep-engine bench --model configs/models/smollm2-135m --load-format "
      "dummy");
  add_model_flags(bench_command, model_flags);
  add_bench_flags(bench_command, workload, format);

  StepFlags step_flags;
  CLI::App& steps_command = *app.add_subcommand(
      "steps", "Time single steps against their floors, with synthetic weights");
  steps_command.footer(
      "Example:\n  infersweep-engine steps --device cuda --model configs/models/deepseek-r1 "
      "--layers 4 --tensor-parallel-size 8");
  add_step_flags(steps_command, model_flags, step_flags);

  // Only the engine itself starts this.
  TuneFlags tune_flags;
  CLI::App& tune_command = *app.add_subcommand("tune")->group("");
  add_device_flags(tune_command, model_flags.device);
  tune_command.add_option("--gpu", tune_flags.gpu);
  tune_command.add_option("request", tune_flags.request)->required();
  tune_command.add_option("journal", tune_flags.journal)->required();

  PerplexityFlags perplexity_flags;
  CLI::App& perplexity_command =
      *app.add_subcommand("perplexity", "Score a text, to see what a precision costs in accuracy");
  perplexity_command.footer(
      "Example:\n  infersweep-engine perplexity --model HuggingFaceTB/SmolLM2-135M-Instruct "
      "--precision int8 --text-file README.md");
  add_model_flags(perplexity_command, model_flags);
  add_perplexity_flags(perplexity_command, perplexity_flags);

  CheckFlags check_flags;
  CLI::App& check_command =
      *app.add_subcommand("check", "Check a device's kernels against the CPU, and time them");
  check_command.footer("Example:\n  infersweep-engine check --device cuda");
  add_device_flags(check_command, model_flags.device);
  add_check_flags(check_command, check_flags);

  CLI::App& doctor_command = *app.add_subcommand(
      "doctor", "List devices, drivers and modules, and what is wrong with any");
  doctor_command.footer("Example:\n  infersweep-engine doctor");
  add_choice(doctor_command, "--format", format, {"table", "json"}, "How to print the result");

  CLI::App& download_command =
      *app.add_subcommand("download", "Fetch a model into the hub cache and print its folder");
  download_command.footer(
      "Example:\n  infersweep-engine download --model HuggingFaceTB/SmolLM2-135M-Instruct");
  add_source_flags(download_command, model_flags);

  CLI::App& inspect_command = *app.add_subcommand(
      "inspect", "Say from its config alone whether the engine can run a model");
  inspect_command.footer(
      "Example:\n  infersweep-engine inspect --model configs/models/deepseek-v4-pro");
  add_source_flags(inspect_command, model_flags);
  add_choice(inspect_command, "--format", format, {"table", "json"}, "How to print the result");

  for (CLI::App* command : app.get_subcommands({})) {
    read_variables_only_if_chosen(*command);
  }
  if (const auto status = parse_command_line(app, argc, argv)) {
    return *status;
  }
  if (serve_command.parsed()) {
    serve_flags.command_line = {argv, argv + argc};
    serve_flags.command_line.front() = program_folder() / "infersweep-engine";
    return serve(model_flags, serve_flags);
  }
  if (route_command.parsed()) {
    return route(serve_flags, workers);
  }
  if (steps_command.parsed()) {
    return run_steps(model_flags, step_flags);
  }
  if (tune_command.parsed()) {
    return run_tune(model_flags.device, tune_flags);
  }
  if (perplexity_command.parsed()) {
    return run_perplexity(model_flags, perplexity_flags);
  }
  if (check_command.parsed()) {
    return run_check(model_flags.device, check_flags);
  }
  if (doctor_command.parsed()) {
    return run_doctor(format);
  }
  if (inspect_command.parsed()) {
    return run_inspect(model_flags, format);
  }
  return bench_command.parsed() ? run_bench(model_flags, workload, format) : download(model_flags);
}

}  // namespace
}  // namespace infersweep::engine_cli

int main(int argc, char** argv) {
  return infersweep::run_program("infersweep-engine",
                                 [&] { return infersweep::engine_cli::run(argc, argv); });
}
