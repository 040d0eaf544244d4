#pragma once

// Reading how a sample was made. Provenance may come from outside, so any part may be absent or of
// another type.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "samples/sample.hpp"

namespace infersweep::results {

/// Facts by dotted name: "image", "machine.cpu", "engine.version", "launch.server.--max-num-seqs".
/// A name that ends in a dot only says that its group was recorded, even if it is empty.
using Facts = std::map<std::string, std::string>;

/// Returns all that bears on a sample's figures. Ports and paths that vary freely are left general.
Facts facts_of(const Sample& sample);

/// Hashes the facts that make a launch: image, recipe, checkpoint, flags, variables and load.
std::string launch_hash_of(const Facts& facts);

/// A way in which two measurements were made differently. An absent fact is empty.
struct Difference {
  std::string name;
  std::string base;
  std::string head;
};

std::vector<Difference> differences_between(const Facts& base, const Facts& head);

/// Returns a text such as "image differs: a -> b".
std::string describe(const Difference& difference);

/// Returns what tells two launches of a point apart: the config key, or else the image and recipe.
std::string launch_label(const Sample& sample);

struct CommandLine {
  std::string title;
  std::string line;  ///< A shell would read it back, with its variables in front.
  std::string host;  ///< It names the node that ran the command, if the launch had several.
};

/// Returns each process as it was started, then the load as an `infersweep bench` command.
std::vector<CommandLine> commands_of(const Sample& sample);

/// Returns the JSON of the GPU kernels that the built-in engine chose for these samples, or "" if
/// it chose none. Where they differ, the earliest sample counts.
std::string kernel_choices_of(std::span<const Sample> samples);

}  // namespace infersweep::results
