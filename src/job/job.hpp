#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/load_options.hpp"
#include "job/scenario.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep {

inline constexpr const char* builtin_framework = "builtin";
inline constexpr const char* rehearsal_weights = "rehearsal";
inline constexpr const char* mock_weights = "mock";

/// Returns the GPU that a runner's label names: "b200" for "cluster:b200-dgxc".
std::string hardware_of(std::string_view label);

/// Returns the last part of a hub id or a path, in lower case.
std::string short_name_of(std::string_view model);

struct Router {
  std::string name;
  std::string version;
};

/// A server's tier of host memory, which keeps the KV pages that its devices evict.
struct KvOffload {
  std::string back_end;
  std::string version;   ///< It is empty for a back end that comes with the engine.
  double gigabytes = 0;  ///< A worker has so many 10^9 bytes on each of its nodes. 0 is unknown.
  std::string problem;   ///< It says why the size is unknown.
  bool is_sized_by_script =
      false;  ///< Its script chooses a size of its own, whatever it is offered.

  /// Returns the size that labels a result, which is 0 if it is not known.
  [[nodiscard]] double labelled_gigabytes() const { return is_sized_by_script ? 0 : gigabytes; }
};

/// How many tokens a step of speculation yields on average, the target's own token included.
struct Acceptance {
  enum class Kind {
    real,   ///< The drafts are verified, so the text decides.
    table,  ///< It is forced to the model's figure in configs/models/acceptance-lengths.yaml.
    given,  ///< It is forced to `length`.
  };

  Kind kind = Kind::real;
  double length = 0;

  /// Returns "real", "table" or a number such as "2.5".
  [[nodiscard]] std::string label() const;

  /// Reads such a label. Returns nothing for any other text, or for a length below 1.
  static std::optional<Acceptance> parse(std::string_view label);
};

/// An entry's or a variant's changes to its launch, as they were written.
struct Overrides {
  std::string file;
  YamlPointer layers;
};

/// The small model that a rehearsal serves in place of a job's own.
struct Miniature {
  std::string shape;                         ///< It is the name of the model that was shrunk.
  std::map<std::string, std::string> files;  ///< They are config.json and any that go with it.
  std::string precision;                     ///< It is in the built-in engine's spelling.
  std::string fp4_format;                    ///< It is empty unless the engine must be told.
  std::string kv_cache_dtype;
  std::string mistake;  ///< It says why the real job has no plan, which fails its rehearsal too.
};

/// What all the jobs of a config entry, or of one of its variants, share.
struct Setup {
  std::string config_key;
  std::string image;       ///< It may be empty for the built-in engine.
  std::string model;       ///< It stays as it was written, and labels the results.
  std::string model_path;  ///< The engine loads this: an absolute folder, or else `model`.
  std::string model_prefix;
  std::string revision;  ///< Empty means the hub's main branch.
  std::string precision;
  std::string framework;
  std::string runner;
  bool synthetic = false;
  bool mock = false;  ///< Dynamo's mock workers take the engine's place, and load no weights.
  bool allow_long_context = false;
  LoadSettings load;

  // Each is absent or empty unless the entry has the key.
  std::string kv_cache_dtype;
  std::optional<int> draft_tokens;
  std::string draft_model;
  std::optional<bool> trust_remote_code;
  bool pins_revision = false;  ///< The entry names it. Otherwise a sweep fills in the newest.
  std::string script;
  std::string url;
  std::string variant;
  std::vector<Overrides> overrides;

  bool untuned = false;       ///< Its engine's generic recipe is all that it gets.
  bool extrapolated = false;  ///< Its tuning is imported, and never saw its script run this point.

  /// This makes a job a rehearsal. All else then only labels it, and as_run() says what runs.
  std::optional<Miniature> miniature;

  /// Returns "real", "synthetic", "mock" or "rehearsal".
  [[nodiscard]] const char* weights() const;

  [[nodiscard]] bool has_real_weights() const { return !synthetic && !mock && !miniature; }
};

/// How one server is spread over its devices.
struct Topology {
  int tp = 1;
  int pp = 1;
  int dcp_size = 1;
  int pcp_size = 1;
  int ep = 1;
  bool dp_attention = false;
  std::string spec_decoding = "none";
  std::optional<Router> router;
  std::optional<KvOffload> kv_offload;

  /// Expert, data and decode-context parallelism all divide the devices that `tp` counts.
  [[nodiscard]] long devices() const { return static_cast<long>(tp) * pp * pcp_size; }

  /// Returns a text such as "tp8 ep8 dpa".
  [[nodiscard]] std::string sizes_label() const;
};

/// The servers of one role in a multi-node job.
struct Workers {
  int count = 0;
  Topology topology;     ///< Each server has this topology.
  std::string hardware;  ///< Empty means the runner's.

  /// Sizes at their limits would overflow.
  [[nodiscard]] long gpus() const { return count * std::min(topology.devices(), 1L << 40); }
};

struct Roles {
  Workers prefill;
  Workers decode;
  long prefill_gpus = 0;
  long decode_gpus = 0;  ///< It is 0 where the prefill workers decode too.
};

/// The work of measuring one point of one config. It alone drives the launch, load and labels.
struct Job {
  Setup setup;
  Topology topology;
  Scenario scenario;
  int concurrency = 1;

  std::optional<Roles> roles;  ///< A multi-node job has these in place of the sizes in `topology`.
  bool disaggregated = false;
  std::string kv_transfer;
  std::string recipe_fingerprint;

  std::optional<Acceptance> acceptance;  ///< It is real if nothing has been said of it.

  bool run_eval = false;
  bool eval_only = false;  ///< Its load is not measured.

  // Only a multi-node job has these.
  std::map<std::string, std::string> settings;  ///< These are both roles' 'additional-settings'.
  std::string settings_location;  ///< It is the "file:line" of the last CONFIG_FILE among them.
  std::vector<std::string>
      corrections;  ///< These say where its srt-slurm recipe overruled its row.
  /// InferenceX measures these concurrencies in one launch, and the row's jobs share them. It is
  /// null for a job that stands alone.
  std::shared_ptr<const std::vector<int>> row_concurrencies;

  std::size_t row = 0;  ///< It is the index of the job's row in the expanded matrix.

  /// Counts the GPUs that do work.
  [[nodiscard]] long gpus() const {
    return roles ? roles->prefill_gpus + roles->decode_gpus : topology.devices();
  }

  /// Only real weights can answer questions.
  [[nodiscard]] bool takes_eval() const { return run_eval && setup.has_real_weights(); }

  [[nodiscard]] bool has_forced_acceptance() const {
    return acceptance && acceptance->kind != Acceptance::Kind::real;
  }

  /// A server that accepts wrong drafts cannot answer questions, so one for evals alone verifies.
  [[nodiscard]] bool server_forces_acceptance() const {
    return has_forced_acceptance() && !eval_only;
  }

  /// Returns a text such as "smollm2-bf16-cpu-builtin 1k1k tp1 conc4".
  [[nodiscard]] std::string title() const;

  /// Adds " (synthetic)", " (mock)" or " (rehearsal)" to the title where the weights are not real,
  /// and " (forced acceptance)" where that holds.
  [[nodiscard]] std::string labelled_title() const;
};

}  // namespace infersweep
