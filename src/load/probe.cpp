#include "load/probe.hpp"

#include <algorithm>
#include <exception>
#include <random>

#include "load/benchmark.hpp"
#include "load/refusals.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::load {
namespace {

// In tokens. A prompt of one id is no fair test, since SGLang reads [0] as empty and TensorRT-LLM's
// router unwraps a list of one. On the chat route, the server's template must fit in as well.
constexpr int plain_prompt_length = 16;
constexpr int chat_prompt_length = 1024;

Record send_one(const LoadOptions& options, const ModelText& model,
                const std::function<void()>& on_wait) {
  PromptLedger ledger;
  std::exception_ptr ending;
  const Measurement measurement =
      Benchmark(options, model, ledger, std::random_device()()).warm_up([&](const Progress&) {
        try {
          on_wait();
        } catch (...) {
          ending = std::current_exception();
        }
        return !ending;
      });
  if (ending) {
    std::rethrow_exception(ending);
  }
  throw_if_interrupted();
  return measurement.records.empty()
             ? Record{.error = measurement.cut_short + " before it was sent"}
             : measurement.records.front();
}

}  // namespace

Record probe(LoadOptions options, const ModelText& model, const std::function<void()>& on_wait) {
  // A file's prompts go as text unless we apply the template. The probe is none of them, since the
  // server would then have it in its cache.
  if (options.has_file_prompts() && !options.chat_template) {
    options.prompt_form = "text";
  }
  options.dataset = "random";
  options.prompt_seed.reset();
  options.chat_template = false;
  options.prefix_length = 0;
  options.range_ratio = 1;
  options.input_length = std::min(
      options.input_length, Server::from(options).chat ? chat_prompt_length : plain_prompt_length);
  options.concurrency = 1;
  options.prompts = options.warm_ups = {1, false};
  options.rate.reset();
  options.replay = {};

  const int whole_output = std::exchange(options.output_length, 1);
  Record record = send_one(options, model, on_wait);
  // A first token may show as nothing, as "<think>" does, and some servers refuse so low a limit.
  if (!record.ok() && (record.status == 200 || was_refused(record)) && whole_output > 1) {
    options.output_length = whole_output;
    record = send_one(options, model, on_wait);
  }
  return record;
}

}  // namespace infersweep::load
