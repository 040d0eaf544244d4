#include "fuzz/target.hpp"

#include <stdexcept>

#include "core/numbers.hpp"

namespace infersweep::fuzz {

std::vector<Target> all_targets() {
  return {config_target(),  engine_message_target(), ingest_target(),
          request_target(), safetensors_target(),    sse_target(),
          channel_target(), tokenizer_target(),      trace_target(),
          srt_target(),     template_target()};
}

bool accepts(const Target& target, std::string_view input) {
  try {
    target.take(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void expect(bool holds, std::string_view claim) {
  if (!holds) {
    throw std::logic_error(fmt::format("it does not hold that {}", claim));
  }
}

void expect_no_error(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("accepted input failed later: {}", error.what()));
  }
}

fs::path source_path(const std::string& relative) {
  return fs::path(SOURCE_FOLDER) / relative;
}

std::string source_file(const std::string& relative) {
  return read_file(source_path(relative), mebibyte);
}

const TemporaryFolder& scratch() {
  static const TemporaryFolder folder;
  return folder;
}

fs::path scratch_file(const std::string& name, std::string_view contents) {
  fs::path path = scratch() / name;
  File(path, File::Mode::replace).write(contents);
  return path;
}

}  // namespace infersweep::fuzz
