#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launchers/formulas.hpp"

namespace infersweep::launchers {

/// A value with its whole numbers taken out, so that values which differ only in those are alike.
/// In a list of numbers, a run of equal steps counts as its first number, its last and its step.
class ValueShape {
 public:
  /// With `is_yaml` the value is a number or a list as a whole, or else stays as it is.
  ValueShape(const std::string& value, bool is_yaml);

  [[nodiscard]] const std::vector<std::int64_t>& numbers() const { return numbers_; }

  [[nodiscard]] bool is_like(const ValueShape& other) const { return pieces_ == other.pieces_; }

  /// Returns the value that has these numbers. A run that would be absurdly long is left out.
  [[nodiscard]] std::string value_with(const std::vector<std::int64_t>& numbers) const;

  /// Returns a template in which the formulas give the numbers.
  [[nodiscard]] std::string template_with(const std::vector<Formula>& formulas) const;

 private:
  struct Piece {
    std::string before;     ///< This text comes before its numbers.
    std::string separator;  ///< It is empty unless the piece is a list.

    /// It has a letter for each part: 'n' for a number, and 'r' for a run, which takes three.
    std::string parts;

    bool operator==(const Piece&) const = default;
  };

  void add_piece(std::string before, std::string separator,
                 const std::vector<std::int64_t>& numbers);

  bool is_yaml_;
  std::vector<Piece> pieces_;
  std::vector<std::int64_t> numbers_;
};

}  // namespace infersweep::launchers
