#include "launchers/formulas.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/numbers.hpp"

namespace infersweep::launchers {
namespace {

struct Term {
  const char* text;
  std::int64_t (*value)(const Sizes&);
};

constexpr std::array<Term, 11> terms = {
    {{"conc", [](const Sizes& sizes) { return sizes.conc; }},
     {"tp", [](const Sizes& sizes) { return sizes.tp; }},
     {"ep", [](const Sizes& sizes) { return sizes.ep; }},
     {"isl", [](const Sizes& sizes) { return sizes.isl; }},
     {"osl", [](const Sizes& sizes) { return sizes.osl; }},
     {"total-cpu-dram-gb", [](const Sizes& sizes) { return sizes.dram; }},
     {"pp", [](const Sizes& sizes) { return sizes.pp; }},
     {"dcp-size", [](const Sizes& sizes) { return sizes.dcp; }},
     {"pcp-size", [](const Sizes& sizes) { return sizes.pcp; }},
     {"isl + osl", [](const Sizes& sizes) { return sizes.isl + sizes.osl; }},
     {"conc * tp", [](const Sizes& sizes) { return sizes.conc * sizes.tp; }}}};

/// With this bound on a factor and on a term, no product overflows.
constexpr std::int64_t largest_number = std::int64_t{1} << 31;

/// Formulas are guessed from so many observations, and then held against all of them.
constexpr std::size_t most_guessed_from = 10;

int free_numbers_of(const Formula& formula) {
  return static_cast<int>(std::ranges::count(
      std::array{formula.factor != 1, formula.offset != 0 || formula.is_constant(),
                 formula.divisor != 1, formula.lowest.has_value(), formula.highest.has_value()},
      true));
}

int parts_of(const Formula& formula) {
  const std::array more = {formula.adds_isl, formula.divides_by_tp, formula.step > 1,
                           formula.term >= 9};
  return formula.is_constant()
             ? 0
             : 1 + free_numbers_of(formula) + static_cast<int>(std::ranges::count(more, true));
}

class Fitter {
 public:
  explicit Fitter(const std::vector<Observation>& observations) : observations_(observations) {
    std::set<std::int64_t> values;
    for (const Observation& each : observations) {
      if (values.insert(each.value).second) {
        distinct_.push_back(&each);
      }
    }
    lowest_ = *values.begin();
    highest_ = *values.rbegin();
    while (distinct_.size() > most_guessed_from) {
      distinct_.erase(distinct_.begin() + std::ssize(distinct_) / 3);
    }
  }

  std::optional<Formula> fit() {
    consider({.offset = observations_.front().value});
    for (int term = 0; term < std::ssize(terms) && distinct_.size() > 1; ++term) {
      for (const Observation* one : distinct_) {
        guess_from(term, *one);
      }
    }
    return best_;
  }

 private:
  void guess_from(int term, const Observation& one) {
    const std::int64_t size = terms.at(term).value(one.sizes);
    if (size <= 0 || size > largest_number) {
      return;
    }
    consider_bounded({.term = term, .offset = one.value - size});
    consider_bounded({.term = term, .factor = one.value / size});
    for (const std::int64_t divisor : {1, 2, 4, 8}) {
      consider_bounded(
          {.term = term, .factor = divide_up(one.value * divisor, size), .divisor = divisor});
      consider_bounded({.term = term, .divisor = divisor});
      consider_bounded({.term = term, .divisor = divisor, .divides_by_tp = true});
    }
    for (const std::int64_t factor :
         {divide_up(one.value * one.sizes.tp, size), one.value * one.sizes.tp / size}) {
      consider_bounded({.term = term, .factor = factor, .divides_by_tp = true});
    }
    for (const Observation* other : distinct_) {
      if (const std::int64_t run = terms.at(term).value(other->sizes) - size; run > 0) {
        const std::int64_t factor = std::min((other->value - one.value) / run, largest_number);
        consider_bounded({.term = term, .factor = factor, .offset = one.value - factor * size});
      }
    }
    if (term == 0) {
      guess_token_budgets(one);
    }
  }

  /// A step's budget of tokens often has room for a prompt, and for some tokens of each request.
  void guess_token_budgets(const Observation& one) {
    for (const auto& [factor, divisor] :
         {std::pair(1, 1), {2, 1}, {3, 1}, {4, 1}, {1, 2}, {1, 4}}) {
      Formula formula{.term = 0, .factor = factor, .adds_isl = true};
      if (divisor == 1) {
        formula.offset = one.value - formula.value_at(one.sizes);
        consider_bounded(formula);
      }
      formula.step = 64;
      formula.divisor = divisor;
      for (const std::int64_t offset : {0, 64, 128, 256}) {
        formula.offset = offset;
        consider_bounded(formula);
      }
    }
  }

  void consider_bounded(Formula formula) {
    if (formula.factor < 1 || formula.factor > largest_number) {
      return;
    }
    consider(formula);
    formula.lowest = lowest_;
    consider(formula);
    formula.highest = highest_;
    consider(formula);
    formula.lowest.reset();
    consider(formula);
  }

  /// A value that a bound gives says nothing of the rest, and one that changes only with `tp` says
  /// nothing of any other term.
  [[nodiscard]] bool is_borne_out(Formula formula) const {
    formula.lowest = formula.highest = std::nullopt;
    const bool is_of_tp = terms.at(formula.term).text == std::string_view("tp");
    std::map<std::int64_t, std::set<std::int64_t>> values_by_tp;
    std::set<std::int64_t> values;
    for (const Observation& each : observations_) {
      if (formula.value_at(each.sizes) == each.value) {
        values_by_tp[is_of_tp ? 0 : each.sizes.tp].insert(each.value);
        values.insert(each.value);
      }
    }
    return std::ssize(values) > free_numbers_of(formula) &&
           std::ranges::any_of(values_by_tp,
                               [](const auto& of_tp) { return of_tp.second.size() > 1; });
  }

  void consider(const Formula& formula) {
    int probes = 0;
    for (const Observation& each : observations_) {
      const bool agrees = formula.value_at(each.sizes) == each.value;
      if (!agrees && !each.is_probe) {
        return;
      }
      probes += agrees && each.is_probe ? 1 : 0;
    }
    const std::pair score(probes, -parts_of(formula));
    if ((!best_ || score > best_score_) && (formula.is_constant() || is_borne_out(formula))) {
      best_ = formula;
      best_score_ = score;
    }
  }

  const std::vector<Observation>& observations_;
  std::vector<const Observation*> distinct_;  ///< Each has another value.
  std::int64_t lowest_ = 0;
  std::int64_t highest_ = 0;
  std::optional<Formula> best_;
  std::pair<int, int> best_score_;
};

}  // namespace

Sizes Sizes::of(const Point& point) {
  return {point.number("conc"), point.number("tp"),       point.number("ep"),
          point.number("isl"),  point.number("osl"),      point.number("total-cpu-dram-gb"),
          point.number("pp"),   point.number("dcp-size"), point.number("pcp-size")};
}

std::int64_t Formula::value_at(const Sizes& sizes) const {
  if (is_constant()) {
    return offset;
  }
  const std::int64_t size = std::min(terms.at(term).value(sizes), largest_number);
  const std::int64_t share = factor * size / (divides_by_tp ? sizes.tp : 1) / divisor;
  const std::int64_t sum = share + (adds_isl ? sizes.isl : 0) + offset;
  const std::int64_t rounded = step == 1 ? sum : round_up(sum, step);
  return std::min(std::max(rounded, lowest.value_or(rounded)), highest.value_or(INT64_MAX));
}

std::string Formula::expression() const {
  if (is_constant()) {
    return std::to_string(offset);
  }
  std::string text = terms.at(term).text;
  if (text == "isl + osl" && (factor != 1 || divisor != 1 || divides_by_tp)) {
    text = "(" + text + ")";
  }
  text = factor == 1 ? text : fmt::format("{} * {}", factor, text);
  text += divides_by_tp ? " / tp" : "";
  text += divisor == 1 ? "" : fmt::format(" / {}", divisor);
  text += adds_isl ? " + isl" : "";
  text += offset == 0 ? "" : fmt::format(" {} {}", offset < 0 ? '-' : '+', std::abs(offset));
  text = step == 1 ? text : fmt::format("round-up({}, {})", text, step);
  text = lowest ? fmt::format("max({}, {})", *lowest, text) : text;
  return highest ? fmt::format("min({}, {})", *highest, text) : text;
}

std::optional<Formula> fit_formula(const std::vector<Observation>& observations) {
  return Fitter(observations).fit();
}

}  // namespace infersweep::launchers
