#include "support/served.hpp"

#include "core/numbers.hpp"

namespace infersweep::testing {

Served serve(model::Model& model, const std::vector<int>& prompt_lengths, int max_tokens) {
  executor::Rank rank(model);
  return serve(rank, prompt_lengths, max_tokens);
}

Served serve(executor::Executor& executor, const std::vector<int>& prompt_lengths, int max_tokens) {
  scheduler::Engine engine(executor);
  return serve(engine, prompt_lengths, max_tokens, std::min(400, executor.limits().vocabulary));
}

Served serve(scheduler::Engine& engine, const std::vector<int>& prompt_lengths, int max_tokens,
             int vocabulary) {
  Served served{.outputs = std::vector<Output>(prompt_lengths.size())};
  for (std::size_t id = 0; id < prompt_lengths.size(); ++id) {
    scheduler::Generation generation{.max_tokens = max_tokens, .seed = id};
    for (int position = 0; position < prompt_lengths[id]; ++position) {
      generation.prompt.push_back(static_cast<int>(random_bits(id, position) % vocabulary));
    }
    if (id % 3 == 2) {
      generation.sampling = {.temperature = 0.9F, .top_k = 50, .top_p = 0.95F};
    }
    generation.on_event = [&output = served.outputs[id]](const scheduler::TokenEvent& event) {
      output.emplace_back(event.sample.chosen.token, event.sample.chosen.logprob);
    };
    engine.add(id, std::move(generation));
  }
  while (!engine.idle()) {
    engine.step();
  }
  served.statistics = engine.statistics();
  return served;
}

}  // namespace infersweep::testing
