#pragma once

// The conditions between the fields of a master config. Each is a schema::Rule.

#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::matrix::rules {

/// Checks a router or an offload back end.
void check_router(const YamlNode& router, Problems& problems);
void check_worker(const YamlNode& worker, Problems& problems);
void check_curve(const YamlNode& curve, Problems& problems);
void check_agentic_block(const YamlNode& block, Problems& problems);
void check_scenarios(const YamlNode& scenarios, Problems& problems);
void check_entry(const YamlNode& entry, Problems& problems);

/// Warns of what InferenceX's August schema demands, but configs from before it cannot have.
void warn_about_entry(const YamlNode& entry, Problems& warnings);

}  // namespace infersweep::matrix::rules
