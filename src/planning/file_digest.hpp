#pragma once

#include <filesystem>
#include <string>

namespace infersweep::sweep {

/// Returns a text that changes whenever a file does, or any file of a model's folder. Up to 2 GiB
/// are read whole, smallest files first, so those may be moved, copied or touched. Larger files
/// would take minutes to read, and are known by their sizes and by when they were last changed.
/// A process reads each state of a file once. Any thread may call this.
std::string digest_of_files(const std::filesystem::path& path);

/// Does the same for a load's dataset. One on the hub is known by its id.
std::string digest_of_dataset(const std::string& path);

/// Returns whether the path is a file of weights, or the folder of a model or an adapter.
bool holds_weights(const std::filesystem::path& path);

}  // namespace infersweep::sweep
