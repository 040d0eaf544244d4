#include "matrix/acceptance_table.hpp"

#include <map>
#include <vector>

#include "platform/machine.hpp"
#include "yaml/schema.hpp"

namespace infersweep::matrix {
namespace {

using AcceptanceTable = std::map<std::string, std::vector<double>>;

AcceptanceTable read_acceptance_table() {
  const YamlPointer root = schema::load_checked(
      data_folder() / "configs/models/acceptance-lengths.yaml",
      *schema::dictionary_of(schema::dictionary_of(schema::list_of(schema::amount(65)))));
  AcceptanceTable table;
  for (const YamlMember& model : root->members) {
    if (const auto& curves = model.value->members; !curves.empty()) {
      for (const YamlPointer& length : curves.front().value->items) {
        table[model.key].push_back(*length->number());
      }
    }
  }
  return table;
}

}  // namespace

std::span<const double> acceptance_lengths_of(const std::string& model_prefix) {
  static const AcceptanceTable table = read_acceptance_table();
  const auto found = table.find(model_prefix);
  return found == table.end() ? std::span<const double>() : found->second;
}

}  // namespace infersweep::matrix
