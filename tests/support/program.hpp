#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "platform/process.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

inline Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Finished {
  int code = 0;  ///< 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;

  [[nodiscard]] JsonField json() const { return JsonField::parse(output, "the output"); }
};

/// A program in the background. "infersweep" and "infersweep-engine" mean the ones just built.
class Program {
 public:
  explicit Program(Arguments argv, const fs::path& folder = {}, Environment environment = {});

  [[nodiscard]] Process& process() { return process_; }
  [[nodiscard]] std::string errors() const;

  Finished finish();

 private:
  TempFolder streams_;
  Process process_;
};

Finished run_to_end(Arguments argv, const fs::path& folder = {}, Environment environment = {});

/// Throws if the condition has not held within a minute.
void wait_until(std::string_view what, const std::function<bool()>& condition);

/// False for a zombie too.
bool is_running(int process_id);

}  // namespace infersweep::testing
