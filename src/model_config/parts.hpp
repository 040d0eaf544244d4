#pragma once

// These read the settings that several families share.

#include <map>

#include <fmt/core.h>

#include "core/utf8.hpp"
#include "model_config/families.hpp"

namespace infersweep::model {

inline constexpr int max_head_size = 1024;

/// Keeps the first such problem in `config`.
void note_unsupported(Architecture& config, const JsonField& field, std::string_view problem);

/// Notes a setting that is there with another value than `wanted`, as JsonField::plain gives it.
void require_setting(Architecture& config, const JsonField& field, std::string_view wanted);

/// Notes a size that the kernels cannot take.
void require_multiple(Architecture& config, const JsonField& field, int size, int multiple);

void require_divisor(const JsonField& field, int divisor, const char* whole_name, int whole);

/// The field is required if `usual` is 0.
int read_size(const JsonField& field, int usual, int highest);
int read_even(const JsonField& field, int usual, int highest);

/// Reads a size that is `usual` if the key is missing, and 0 if it is null.
int read_nullable(Settings& file, const char* key, int usual, int highest);

/// Notes a list that has too few entries for the layers. A model that is cut down to its first
/// layers may keep the whole list.
void require_all_layers(Architecture& config, const JsonField& list);

/// Reads a list with one of the known names for each layer. It is empty if the config has none.
template <class Meaning>
std::vector<Meaning> read_by_layer(const JsonField& list, Architecture& config,
                                   const std::map<std::string, Meaning>& known) {
  std::vector<Meaning> meanings;
  for (const JsonField& name : list.items()) {
    if (!known.contains(name.plain())) {
      name.reject(fmt::format("'{}' is not supported", printable(name.plain())));
    }
    meanings.push_back(known.at(name.plain()));
  }
  if (known.size() > 1) {
    require_all_layers(config, list);
  }
  return meanings;
}

/// Sets one member of each layer's kind that such a list reaches.
template <class Meaning>
void apply_by_layer(const JsonField& list, Architecture& config, Meaning LayerKind::* member,
                    const std::map<std::string, Meaning>& known) {
  const std::vector<Meaning> listed = read_by_layer(list, config, known);
  for (std::size_t layer = 0; layer < std::min(listed.size(), config.layers.size()); ++layer) {
    config.layers[layer].*member = listed[layer];
  }
}

/// Gives every layer experts, of which there are `count`.
void read_router(Settings& file, const JsonField& count, Architecture& config);

/// The three sizes are the family's defaults.
void read_latent_attention(Settings& file, Architecture& config, int query_rank, int plain_size,
                           int value_size);

}  // namespace infersweep::model
