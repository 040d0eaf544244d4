#include "worker/served_model.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "job/job.hpp"

namespace infersweep::sweep {
namespace {

bool stands_for(const std::string& listed, const std::string& name) {
  const std::string short_name = short_name_of(name);
  const std::string in_hub_cache = "/models--" + replace_all(name, "/", "--") + "/";
  // Two publishers' models of one name are two models.
  const auto is_hub_id = [](const std::string& text) {
    return std::ranges::count(text, '/') == 1 && !text.starts_with('/') && !text.starts_with('.');
  };
  if (is_hub_id(listed) && is_hub_id(name)) {
    return to_lower(listed) == to_lower(name);
  }
  return !short_name.empty() &&
         (is_among(short_name_of(listed), {short_name, short_name + ".gguf"}) ||
          contains(listed, in_hub_cache));
}

}  // namespace

std::optional<std::vector<ListedModel>> read_model_list(const std::string& body) {
  try {
    const JsonField entries = JsonField::parse(body, "the server's list of models")["data"];
    std::vector<ListedModel> list;
    for (const JsonField& entry : entries.items()) {
      list.push_back(
          {entry["id"].string(), entry["root"].is_string() ? entry["root"].string() : ""});
    }
    return entries.is_array() ? std::optional(list) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> find_listed(const std::vector<ListedModel>& list,
                                       const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(list, name, &ListedModel::id) > 0) {
      return name;
    }
  }
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(list, [&](const ListedModel& listed) {
      return stands_for(listed.id, name) || stands_for(listed.root, name);
    });
    if (found != list.end()) {
      return found->id;
    }
  }
  return std::nullopt;
}

}  // namespace infersweep::sweep
