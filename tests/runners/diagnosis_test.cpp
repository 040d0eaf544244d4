// What a failure is put down to, from the words of the engines and their libraries.

#include "diagnosis/diagnosis.hpp"

#include "rig.hpp"

namespace infersweep::testing::runners_diagnosis_test {
namespace {

using Class = runners::Failure::Class;

runners::Failure on_gpus(const std::string& log, Class usual = Class::start_up) {
  return sweep::diagnose({usual, "it ended"}, log, true);
}

std::string traceback(const std::string& call, const std::string& error) {
  return fmt::format(
      "Traceback (most recent call last):\n  File \"a.py\", line 7, in f\n    {}\n    ^^^^^^\n{}\n",
      call, error);
}

TEST_CASE("a model that does not fit is out of memory") {
  for (const std::string& log : std::vector<std::string>{
           "HIP out of memory. If reserved but unallocated memory is large, try",
           "ValueError: No available memory for the cache blocks.",
           "ValueError: Loaded weights leave no GPU memory for the KV cache under",
           "RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.",
           "ERROR 01-02 [gpu_model_runner.py:5297] Failed to load model - not enough GPU memory.",
           "allocating 512.00 MiB on device 0: cudaMalloc failed: out of memory",
           "error: the model is too large for memory: it needs 9 GiB",
           "WARNING 01-02 [a.py:1] No space left on device\nCUDA error: out of memory",
           traceback("graph.replay()", "RuntimeError: CUDA error: out of memory"),
           traceback("x = pinned.cuda()",
                     "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB")}) {
    INFO(log);
    CHECK(on_gpus(log).kind == Class::out_of_memory);
  }
}

TEST_CASE("advice, warnings and quoted source are not taken for running out of memory") {
  for (const std::string& log : std::vector<std::string>{
           "If you are running out of memory, consider --enforce-eager",
           "Available KV cache memory: 61.2 GiB", "reducing max_m to 4096 to avoid out of memory",
           "WARNING 01-02 [autotuner.py:9] CUDA out of memory, so this tactic is skipped",
           "warning: failed to mlock 4096-byte buffer: Cannot allocate memory",
           "ImportError: libgomp.so.1: cannot allocate memory in static TLS block",
           traceback("except torch.cuda.OutOfMemoryError:", "AttributeError: no such thing")}) {
    INFO(log);
    CHECK(on_gpus(log, Class::load).kind == Class::load);
    CHECK(sweep::diagnose({Class::load}, log, false).kind == Class::load);
  }
}

TEST_CASE("a limit of the site is named, and is not the model's memory") {
  for (const auto& [log, remedy] : std::vector<std::pair<std::string, std::string>>{
           {traceback("torch.empty(n, pin_memory=True)", "RuntimeError: CUDA error: out of memory"),
            "ulimit -l"},
           {"n1:7:7 [0] NCCL WARN Call to ibv_create_qp failed with error Cannot allocate memory",
            "ulimit -l"},
           {"Call to ibv_reg_mr failed with error Cannot allocate memory", "ulimit -l"},
           {traceback("self.pid = os.fork()", "OSError: [Errno 12] Cannot allocate memory"),
            "ulimit -u"},
           {"sh: fork: Cannot allocate memory", "ulimit -u"},
           {"Error while creating shared memory segment /dev/shm/nccl-x (size 9637888)",
            "/dev/shm"},
           {"OSError: [Errno 28] No space left on device\nMemoryError", "is full"},
           {"ValueError: Free memory on device cuda:0 (3.1/79.2 GiB) on startup is less than "
            "desired GPU memory utilization (0.9, 71.3 GiB).",
            "another process"}}) {
    INFO(log);
    for (const bool uses_gpus : {true, false}) {
      const runners::Failure failure = sweep::diagnose({Class::load}, log, uses_gpus);
      CHECK(failure.kind == Class::allocation);
      CHECK(failure.transient == (remedy == "another process"));
      check_contains(failure.reason, remedy);
    }
  }
}

TEST_CASE("the host's memory is the model's only on a CPU, and only after the set-up") {
  for (const char* log : {"MemoryError", "  what():  std::bad_alloc",
                          "(nothing, but the kernel has run out of memory and killed a process)"}) {
    INFO(log);
    CHECK(sweep::diagnose({Class::start_up}, log, false).kind == Class::out_of_memory);
    CHECK(sweep::diagnose({Class::set_up}, log, false).kind == Class::set_up);
    CHECK(on_gpus(log).kind == Class::allocation);
  }
  const runners::Failure killed{Class::out_of_memory, "Slurm job 1 ended as OUT_OF_MEMORY"};
  CHECK(sweep::diagnose_imposed(killed, sweep::Phase::load, false).kind == Class::out_of_memory);
  CHECK(sweep::diagnose_imposed(killed, sweep::Phase::set_up, false).kind == Class::allocation);
  CHECK(sweep::diagnose_imposed(killed, sweep::Phase::load, true).kind == Class::allocation);
}

TEST_CASE("an engine that wants a model's own code is answered with the entry's key") {
  for (const char* log :
       {"  Value error, Please pass the argument `trust_remote_code=True` to allow custom code to "
        "be run.",
        "ValueError: Please set the option `trust_remote_code=True` to permit loading of this "
        "model.",
        "RuntimeError: Failed to load the tokenizer. If the tokenizer is a custom tokenizer not "
        "yet available in the HuggingFace transformers library, consider setting "
        "`trust_remote_code=True` in LLM or using the `--trust-remote-code` flag in the CLI."}) {
    CHECK(on_gpus(log).kind == Class::start_up);
    check_contains(on_gpus(log).reason, "set 'trust-remote-code: true'");
  }
  CHECK(on_gpus("server_args=ServerArgs(trust_remote_code=True, port=1)").reason == "it ended");
}

TEST_CASE("a fault of the site skips no point and is tried again on --resume") {
  const Rig rig;
  rig.write_recipe(R"(CONC: "${conc}",)");
  rig.script_engine(R"([ $LAUNCH -gt 1 ] || { echo 'sh: fork: Cannot allocate memory'; exit 1; })");
  rig.sweep_to(1, {scripted("2, 4")}, {"--name", "r"});
  CHECK(rig.column("status") == "failed ok");
  CHECK(rig.rows().at(0)["failure_class"].string() == "allocation");
  check_contains(rig.rows().at(0)["reason"].string(), "ulimit -u");
  rig.sweep_to(0, {scripted("2, 4")}, {"--name", "r", "--resume"});
  CHECK(rig.column("status") == "ok ok");
}

}  // namespace
}  // namespace infersweep::testing::runners_diagnosis_test
