#pragma once

// These functions alone know the JSON in which each engine tells of itself.

#include <optional>
#include <string>
#include <vector>

#include "load/server.hpp"
#include "recipes/recipe.hpp"

namespace infersweep::sweep {

struct ReportedSizes {
  std::optional<int> tp, pp, ep;
  std::optional<bool> dp_attention;
  std::optional<int> workers;
};

/// What a server says of itself, in the terms of an entry's labels. What it does not say is empty.
struct ServerDescription {
  std::string json = "{}";  ///< A sample's provenance keeps this object.
  std::string device;
  std::string device_name;
  std::vector<std::string> pci_addresses;
  bool is_emulated = false;
  std::vector<std::string> fallbacks;  ///< Each tells of a slower path that the engine had to take.
  std::string model_file;
  std::string weights;
  std::string precision;
  std::string quantization;    ///< It is the value of SGLang's flag of that name.
  std::string quantised_from;  ///< It is the checkpoint's format, if the engine rounded it.
  std::string kv_cache_dtype;
  bool has_no_cache = false;
  std::string kv_offloading;  ///< It is "dram" or "none".
  std::string spec_decoding;
  std::string speculative_algorithm;        ///< It is SGLang's name for one, which no label has.
  std::optional<double> forced_acceptance;  ///< It is 0 if the server verifies its drafts.
  std::optional<bool> disaggregated;
  ReportedSizes sizes;  ///< If the server is disaggregated, these are its decode workers'.
  ReportedSizes prefill;
};

/// Asks `worker` at the route that the recipe names, or else `front`, which takes the load and may
/// be the same.
ServerDescription describe_by_recipe(const load::Server& front, const load::Server& worker,
                                     const recipes::Service& service);

/// Asks a server that was running already, at the route that its framework has for this.
std::optional<ServerDescription> describe_running(const load::Server& server,
                                                  const std::string& framework);

/// Returns the number at that place in a JSON text, or the size of the list there, or else 0.
int count_in(const std::string& text, const plan::ProbeCount& count);

/// Returns the message in a health route's error, or "" if it has none.
std::string complaint_in(const std::string& body);

}  // namespace infersweep::sweep
