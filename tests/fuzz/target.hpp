#pragma once

// Parsers as functions of arbitrary bytes. libFuzzer drives them in scripts/fuzz, and the tests
// replay what it has found.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "platform/files.hpp"

namespace infersweep::fuzz {

struct Target {
  std::string name;

  /// Throws an Error for input that the parser refuses. Any other exception is a fault.
  void (*take)(std::string_view input);

  /// Inputs that it accepts.
  std::vector<std::string> (*seeds)();
};

Target config_target();
Target engine_message_target();
Target ingest_target();
Target request_target();
Target safetensors_target();
Target sse_target();
Target channel_target();
Target tokenizer_target();
Target trace_target();
Target srt_target();
Target template_target();

std::vector<Target> all_targets();

bool accepts(const Target& target, std::string_view input);

/// Throws what is no Error, unless the claim holds.
void expect(bool holds, std::string_view claim);

/// For a step that must work on whatever an earlier one has accepted.
void expect_no_error(const std::function<void()>& step);

fs::path source_path(const std::string& relative);
std::string source_file(const std::string& relative);

/// A folder that lasts as long as the process.
const TemporaryFolder& scratch();
fs::path scratch_file(const std::string& name, std::string_view contents);

}  // namespace infersweep::fuzz
