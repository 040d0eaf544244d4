#include "support/conversations.hpp"

#include <set>

#include "core/numbers.hpp"

namespace infersweep::testing {

std::vector<std::vector<Prompt>> make_rounds(const Traffic& traffic) {
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t end) {
    return static_cast<int>(random_bits(traffic.seed, draws++) % end);
  };
  const auto extended = [&](Prompt prompt, int tokens) {
    for (int index = 0; index < tokens; ++index) {
      prompt.push_back(below(traffic.vocabulary));
    }
    return prompt;
  };
  const auto prompt_for = [&](const Prompt& context) {
    return extended(context, 1 + below(traffic.tail_tokens));
  };

  std::vector<Prompt> contexts(traffic.sessions);
  std::vector<std::vector<Prompt>> rounds(traffic.turns);
  for (std::vector<Prompt>& round : rounds) {
    for (Prompt& context : contexts) {
      if (context.empty()) {
        context = extended({}, traffic.first_tokens + below(traffic.first_tokens));
      } else if (const int event = below(12); event == 0) {
        context.resize(1 + below(context.size() / 3 + 1));
      } else if (event == 1) {
        const Prompt shared = extended({context.begin(), context.begin() + below(context.size())},
                                       below(traffic.turn_tokens));
        round.push_back(prompt_for(extended(shared, below(traffic.turn_tokens))));
        round.push_back(prompt_for(extended(shared, below(traffic.turn_tokens))));
      }
      context = extended(context, below(traffic.turn_tokens));
      round.push_back(prompt_for(context));
    }
  }
  return rounds;
}

double ideal_hit_rate(const std::vector<std::vector<Prompt>>& rounds, int page_tokens) {
  std::set<std::uint64_t> seen;
  double hits = 0;
  double all = 0;
  for (const std::vector<Prompt>& round : rounds) {
    for (const Prompt& prompt : round) {
      std::uint64_t hash = 0;
      for (int end = 1; end <= std::ssize(prompt); ++end) {
        hash = random_bits(hash, prompt[end - 1]);
        if (end % page_tokens == 0 && !seen.insert(hash).second && end < std::ssize(prompt)) {
          hits += page_tokens;
        }
      }
      all += static_cast<double>(prompt.size());
    }
  }
  return hits / all;
}

double hit_rate(const scheduler::Statistics& statistics) {
  return static_cast<double>(statistics.reused_tokens()) /
         static_cast<double>(statistics.prompt_tokens);
}

Served serve_rounds(executor::Executor& executor, const std::vector<std::vector<Prompt>>& rounds,
                    int max_tokens) {
  scheduler::Engine engine(executor);
  Served served;
  for (const std::vector<Prompt>& round : rounds) {
    for (const Prompt& prompt : round) {
      const std::size_t id = served.outputs.size();
      served.outputs.emplace_back();
      const auto on_event = [&served, id](const scheduler::TokenEvent& event) {
        served.outputs[id].emplace_back(event.sample.chosen.token, event.sample.chosen.logprob);
      };
      engine.add(id, {.prompt = prompt, .max_tokens = max_tokens, .on_event = on_event});
    }
    while (engine.step()) {
    }
  }
  served.statistics = engine.statistics();
  return served;
}

}  // namespace infersweep::testing
