#include "power/power_log.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <set>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::power {
namespace {

constexpr std::size_t max_log_bytes = 256 * mebibyte;

/// Far above any device, and low enough that no sum overflows.
constexpr double max_watts = 1e6;

/// Takes the number off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || !std::isfinite(value)) {
    return std::nullopt;
  }
  text.remove_prefix(result.ptr - text.data());
  return value;
}

/// The cell's first number: "625.89 W".
std::optional<double> parse_watts(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_of("-.0123456789"), cell.size()));
  const std::optional<double> watts = take_number(cell);
  const bool has_decimal_comma = cell.size() > 1 && cell[0] == ',' && cell[1] != ' ';
  return watts >= 0 && watts <= max_watts && !has_decimal_comma ? watts : std::nullopt;
}

/// Trimmed, and without their quotes. amd-smi quotes lists, which hold commas.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) {
    cell = std::string(trim(cell));
  }
  return cells;
}

bool names_time(const std::string& title) {
  return contains(title, "time");
}

bool names_power(const std::string& title) {
  const auto in_title = [&](const char* word) { return contains(title, word); };
  return in_title("power") &&
         std::ranges::none_of(std::array{"limit", "cap", "max", "min"}, in_title);
}

bool names_gpu(const std::string& title) {
  constexpr std::array names = {"index", "gpu", "gpu_id", "gpu_index", "card", "device"};
  return std::ranges::find(names, title) != names.end();
}

class LogReader {
 public:
  LogReader(double first, double last) : first_(first), last_(last) {}

  PowerLog read(std::string_view text) {
    // The monitor is killed when the job ends, perhaps within a line.
    const bool ends_abruptly = !text.ends_with('\n');
    const std::vector<std::string_view> lines = split(text, '\n');
    for (const std::string_view& line : lines) {
      if (const std::size_t first = line.find_first_of(",;\t"); header_.empty()) {
        separator_ = first == std::string_view::npos ? ',' : line[first];
      }
      const std::vector<std::string> cells = cells_of(line, separator_);
      if (std::ranges::all_of(cells, &std::string::empty) || cells == header_) {
        continue;
      }
      const bool is_cut = ends_abruptly && &line == &lines.back() && cells.size() < header_.size();
      if (header_.empty()) {
        read_header(cells);
      } else if (!is_cut) {
        read_sample(cells);
      }
    }
    if (header_.empty()) {
      reasons_.insert(lacking_.empty() ? std::string("telemetry_file_empty") : lacking_);
    }
    return finish();
  }

 private:
  /// amd-smi prints a line of advice first, so lines are passed over until one has all three
  /// columns.
  void read_header(const std::vector<std::string>& cells) {
    const auto column_that = [&](bool (*matches)(const std::string&)) {
      return static_cast<std::size_t>(std::ranges::find_if(cells, matches, to_lower) -
                                      cells.begin());
    };
    time_column_ = column_that(names_time);
    power_column_ = column_that(names_power);
    gpu_column_ = column_that(names_gpu);
    if (time_column_ == cells.size()) {
      lacking_ = lacking_.empty() ? "timestamp_column_missing" : lacking_;
    } else if (power_column_ == cells.size()) {
      lacking_ = "power_column_missing";
    } else if (gpu_column_ == cells.size()) {
      lacking_ = "gpu_identity_column_missing";
    } else {
      header_ = cells;
    }
  }

  void read_sample(const std::vector<std::string>& cells) {
    const auto cell = [&](std::size_t column) {
      return column < cells.size() ? cells[column] : "";
    };
    const std::optional<double> time = parse_log_time(cell(time_column_));
    const std::optional<double> watts = parse_watts(cell(power_column_));
    if (!time) {
      reasons_.insert("invalid_timestamp_sample");
    } else if (*time < first_ || *time > last_) {
      return;
    } else if (!watts) {
      reasons_.insert("invalid_power_sample");
    } else if (cell(gpu_column_).empty()) {
      reasons_.insert("gpu_identity_missing");
    } else {
      Readings& readings = readings_[cell(gpu_column_)][*time];
      readings.watts += *watts;
      ++readings.count;
    }
  }

  PowerLog finish() {
    PowerLog log{.reasons = {reasons_.begin(), reasons_.end()}};
    for (const auto& [gpu, by_time] : readings_) {
      for (const auto& [time, sum] : by_time) {
        log.readings[gpu].push_back({time, sum.watts / sum.count});
      }
    }
    if (!header_.empty() && log.readings.empty()) {
      log.reasons.emplace_back("no_usable_power_samples");
    }
    return log;
  }

  /// The readings of one GPU at one time.
  struct Readings {
    double watts = 0;  ///< Their sum.
    int count = 0;
  };

  double first_;
  double last_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::string lacking_;  ///< Why no line so far was the header.
  std::size_t time_column_ = 0;
  std::size_t power_column_ = 0;
  std::size_t gpu_column_ = 0;
  std::map<std::string, std::map<double, Readings>> readings_;
  std::set<std::string> reasons_;
};

}  // namespace

std::optional<double> parse_log_time(std::string_view text) {
  std::string_view rest = text;
  if (const auto number = take_number(rest); number && rest.empty()) {
    return *number > 1e12 ? *number / 1000 : *number;
  }
  const std::string stamp = replace_all(replace_all(text, "/", "-"), "T", " ");
  std::tm fields{.tm_isdst = -1};
  const char* end = strptime(stamp.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
  if (end == nullptr || fields.tm_year < 70) {  // A year of two digits is a day or a month.
    return std::nullopt;
  }
  rest = end;
  const double fraction = rest.starts_with('.') ? take_number(rest).value_or(0) : 0;
  if (rest.empty()) {
    return static_cast<double>(std::mktime(&fields)) + fraction;
  }
  std::tm zone{};
  end = strptime(stamp.c_str() + stamp.size() - rest.size(), "%z", &zone);
  if (end == nullptr || *end != '\0') {
    return std::nullopt;
  }
  return static_cast<double>(timegm(&fields) - zone.tm_gmtoff) + fraction;
}

PowerLog read_power_log(const fs::path& path, double first, double last) {
  if (!is_file(path)) {
    return {.reasons = {"telemetry_file_missing"}};
  }
  try {
    const std::string text = decode_text_file(read_file(path, max_log_bytes));
    return LogReader(first, last).read(replace_all(text, "\r", "\n"));
  } catch (const Error&) {
    return {.reasons = {"telemetry_file_unreadable"}};
  }
}

}  // namespace infersweep::power
