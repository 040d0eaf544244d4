#include "launchers/value_shape.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/format.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"

namespace infersweep::launchers {
namespace {

constexpr std::size_t shortest_run = 4;

/// A list of constants with no longer run than this is written out.
constexpr std::int64_t longest_written_run = 8;

constexpr std::int64_t longest_run = 4096;

/// With this limit the products in a formula cannot overflow.
constexpr std::size_t most_digits = 13;

/// Returns the length of the whole number that stands at `at`, or 0 for part of a name or fraction.
std::size_t number_length(std::string_view text, std::size_t at) {
  const auto is_in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-';
  };
  const std::size_t length = std::min(text.find_first_not_of("0123456789", at), text.size()) - at;
  const bool stands_alone = (at == 0 || !is_in_name(text[at - 1])) &&
                            !text.substr(at + length).starts_with('.') &&
                            (length < 2 || text[at] != '0');
  return stands_alone && length <= most_digits ? length : 0;
}

std::string separator_at(std::string_view text, std::size_t at) {
  for (const std::string& separator : Words{", ", ",", {word_mark}}) {
    if (text.substr(at).starts_with(separator) && number_length(text, at + separator.size()) > 0) {
      return separator;
    }
  }
  return "";
}

std::vector<std::int64_t> expand(std::string_view parts, std::span<const std::int64_t>& numbers) {
  std::vector<std::int64_t> list;
  for (const char part : parts) {
    if (part == 'n') {
      list.push_back(numbers[0]);
    } else if (numbers[2] > 0 && (numbers[1] - numbers[0]) / numbers[2] < longest_run) {
      for (std::int64_t number = numbers[0]; number <= numbers[1]; number += numbers[2]) {
        list.push_back(number);
      }
    }
    numbers = numbers.subspan(part == 'n' ? 1 : 3);
  }
  return list;
}

/// Returns an expression such as "[1, 2] + range(4, conc, 4)".
std::string list_expression(std::string_view parts, std::span<const Formula> formulas) {
  Words lists;
  for (const char part : parts) {
    const Words own = to_vector(formulas.first(part == 'n' ? 1 : 3), &Formula::expression);
    formulas = formulas.subspan(own.size());
    if (part == 'r') {
      lists.push_back(fmt::format("range({})", join(own, ", ")));
    } else if (!lists.empty() && lists.back().ends_with(']')) {
      lists.back().insert(lists.back().size() - 1, ", " + own[0]);
    } else {
      lists.push_back("[" + own[0] + "]");
    }
  }
  return join(lists, " + ");
}

}  // namespace

ValueShape::ValueShape(const std::string& value, bool is_yaml) : is_yaml_(is_yaml) {
  std::size_t done = 0;
  const bool may_have_numbers =
      !is_yaml || (value.find_first_not_of("0123456789[], ") == std::string::npos &&
                   std::ranges::count(value, '[') <= 1);
  for (std::size_t at = 0; at < value.size() && may_have_numbers; ++at) {
    if (value.compare(at, 2, "${") == 0) {
      at = std::min(value.find('}', at), value.size() - 1);
    } else if (number_length(value, at) > 0) {
      const std::size_t start = at;
      const std::string separator = separator_at(value, at + number_length(value, at));
      std::vector<std::int64_t> numbers;
      for (bool goes_on = true; goes_on;) {
        numbers.push_back(std::stoll(value.substr(at, number_length(value, at))));
        at += number_length(value, at);
        goes_on = !separator.empty() && separator_at(value, at) == separator;
        at += goes_on ? separator.size() : 0;
      }
      const bool is_yaml_list = is_yaml && value.starts_with('[');
      add_piece(value.substr(done, start - done), is_yaml_list ? ", " : separator, numbers);
      done = at--;
    }
  }
  pieces_.push_back({value.substr(done)});
}

void ValueShape::add_piece(std::string before, std::string separator,
                           const std::vector<std::int64_t>& numbers) {
  Piece& piece = pieces_.emplace_back(Piece{std::move(before), std::move(separator)});
  for (std::size_t first = 0; first < numbers.size();) {
    const std::int64_t step = first + 1 < numbers.size() ? numbers[first + 1] - numbers[first] : 0;
    std::size_t end = first + 1;
    while (step > 0 && end < numbers.size() && numbers[end] - numbers[end - 1] == step) {
      ++end;
    }
    const bool is_run = end - first >= shortest_run && std::cmp_less(end - first, longest_run);
    piece.parts += is_run ? 'r' : 'n';
    numbers_.push_back(numbers[first]);
    if (is_run) {
      numbers_.insert(numbers_.end(), {numbers[end - 1], step});
    }
    first = is_run ? end : first + 1;
  }
}

std::string ValueShape::value_with(const std::vector<std::int64_t>& numbers) const {
  std::span<const std::int64_t> left = numbers;
  std::string value;
  for (const Piece& piece : pieces_) {
    value +=
        fmt::format("{}{}", piece.before, fmt::join(expand(piece.parts, left), piece.separator));
  }
  return value;
}

std::string ValueShape::template_with(const std::vector<Formula>& formulas) const {
  std::string text;
  std::span<const Formula> left = formulas;
  for (const Piece& piece : pieces_) {
    const auto own = left.first(piece.parts.size() + 2 * std::ranges::count(piece.parts, 'r'));
    left = left.subspan(own.size());
    const auto constants = to_vector(own, &Formula::offset);
    std::span<const std::int64_t> unread = constants;
    const std::vector<std::int64_t> written = expand(piece.parts, unread);
    text += piece.before;
    if (std::ranges::all_of(own, &Formula::is_constant) &&
        (std::ssize(written) - std::ssize(own) < longest_written_run || own.size() > 64)) {
      text += fmt::format("{}", fmt::join(written, piece.separator));
    } else if (piece.separator.empty()) {
      text += "${" + own.front().expression() + "}";
    } else if (is_yaml_) {
      return "${" + list_expression(piece.parts, own) + "}";
    } else if (piece.separator.front() == word_mark) {
      text += "${" + list_expression(piece.parts, own) + "}";
    } else {
      text +=
          fmt::format("${{join({}, '{}')}}", list_expression(piece.parts, own), piece.separator);
    }
  }
  return text;
}

}  // namespace infersweep::launchers
