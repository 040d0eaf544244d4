#include "tuning/journal.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "json/json.hpp"

namespace infersweep::tuning {

Journal::Journal(fs::path path) : path_(std::move(path)) {
  const std::string text = read_tail(path_, 64 * mebibyte);
  ends_within_line_ = !text.empty() && text.back() != '\n';
  for (const std::string_view line : split(text, '\n')) {
    try {
      if (!line.empty()) {
        read(line);
      }
    } catch (const Error&) {
      interrupted_.reset();
    }
  }
}

void Journal::read(std::string_view line) {
  const JsonField entry = JsonField::parse(line, path_.string());
  const std::string& event = entry["event"].string();
  const Outcome outcome{entry["problem"].string(), entry["candidate"].string_or(""),
                        entry["seconds"].number_or(0, 0, 1e9), entry["failure"].string_or(""),
                        entry["fatal"].boolean_or(false)};
  interrupted_.reset();
  if (event == "start") {
    interrupted_ = outcome;
  } else if (event == "close") {
    closed_.insert(outcome.problem);
  } else {
    outcomes_[outcome.problem].push_back(outcome);
    if (outcome.is_fatal) {
      fatal_.emplace(outcome.candidate, outcome);
    }
  }
}

void Journal::append(const std::string& line) {
  File(path_, File::Mode::append)
      .write((std::exchange(ends_within_line_, false) ? "\n" : "") + line + "\n");
  read(line);
}

void Journal::announce(const std::string& problem, const std::string& candidate) {
  append(to_text({{"event", "start"}, {"problem", problem}, {"candidate", candidate}}));
}

void Journal::record(const Outcome& outcome) {
  Json entry = {
      {"event", "result"}, {"problem", outcome.problem}, {"candidate", outcome.candidate}};
  entry.update(outcome.failure.empty()
                   ? Json{{"seconds", outcome.seconds}}
                   : Json{{"failure", outcome.failure}, {"fatal", outcome.is_fatal}});
  append(to_text(entry));
}

void Journal::close(const std::string& problem) {
  append(to_text({{"event", "close"}, {"problem", problem}}));
}

bool Journal::needs(const std::string& problem, const std::string& candidate) const {
  return !fatal_.contains(candidate) &&
         std::ranges::count(outcomes_of(problem), candidate, &Outcome::candidate) == 0;
}

std::vector<Outcome> Journal::outcomes_of(const std::string& problem) const {
  const auto found = outcomes_.find(problem);
  std::vector<Outcome> outcomes = found == outcomes_.end() ? std::vector<Outcome>() : found->second;
  for (Outcome& outcome : outcomes) {
    if (const auto fatal = fatal_.find(outcome.candidate); fatal != fatal_.end()) {
      outcome = fatal->second;
    }
  }
  return outcomes;
}

const Outcome* best_of(const std::vector<Outcome>& outcomes) {
  constexpr double clearly_faster = 0.98;
  const Outcome* best = nullptr;
  for (const Outcome& outcome : outcomes) {
    if (outcome.failure.empty() &&
        (best == nullptr || outcome.seconds < clearly_faster * best->seconds)) {
      best = &outcome;
    }
  }
  return best;
}

}  // namespace infersweep::tuning
