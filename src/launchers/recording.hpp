#pragma once

// What a benchmark script did in the sandbox.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace infersweep::launchers {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

/// The checkout and the served model's weights are at these places in the sandbox.
inline constexpr std::string_view workspace = "/workspace";
inline constexpr std::string_view served_weights = "/models/served";

/// It says why a point cannot be carried over. Its message begins with "script:line".
class NotCarried : public Error {
 public:
  using Error::Error;
};

class Hang : public NotCarried {
 public:
  using NotCarried::NotCarried;
};

/// One call of a stand-in.
struct Call {
  enum class Kind {
    server,
    load,
    eval,
    request,   ///< It is an HTTP request to one of the script's own servers.
    download,  ///< Its `input` holds the kind of repository, its id and its folder.
    set_up,
    python,    ///< It is any Python code other than a server, a load client or pip.
    question,  ///< It asks about the machine or the image.
    network,
    hang,
    unknown,
  };

  Kind kind = Kind::unknown;
  std::string location;  ///< It has the form "script:line".
  bool is_read = false;  ///< Its output goes into a pipe, so the script may act on it.
  std::string folder;
  std::string input;
  Words argv;
  bool is_in_own_venv = false;  ///< Its program is in a virtual environment that the script made.
  Environment environment;

  /// A server has every file that the script had written when it started, by its absolute path.
  std::map<std::string, std::string> files;

  /// Returns the command on one short line, for messages.
  [[nodiscard]] std::string describe() const;
};

/// A command that bash ran, with the words expanded, and what was printed before the next one.
struct TracedCommand {
  std::string location;
  std::string text;
  std::string output;
};

struct Recording {
  int status = 0;           ///< It is the script's exit status, as a shell gives it.
  Environment environment;  ///< The script started with these variables.
  std::vector<TracedCommand> trace;
  std::vector<Call> calls;
};

/// Reads what the sandbox's run.sh printed. A script can write anything there, so it throws Error
/// for fields that make no sense.
Recording read_recording(std::string_view output);

/// Returns a path of the sandbox as one within the checkout, or as it is if it lies elsewhere.
std::string path_in_checkout(const std::string& path);

/// Returns whether the path is the folder or lies within it.
bool is_within(std::string_view path, std::string_view folder);

}  // namespace infersweep::launchers
