#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"

namespace infersweep::sweep {

struct ListedModel {
  std::string id;
  std::string root;  ///< What the server loaded, if it says.
};

/// From the body of a reply to /v1/models. Nothing if that is no list.
std::optional<std::vector<ListedModel>> read_model_list(const std::string& body);

/// The id under which the list has a model that goes by any of `names`, the usual one first.
/// Engines that cannot be told a name list the folder's path, its last part, or the file's name.
std::optional<std::string> find_listed(const std::vector<ListedModel>& list,
                                       const std::vector<std::string>& names);

}  // namespace infersweep::sweep
