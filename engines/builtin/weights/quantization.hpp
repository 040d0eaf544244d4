#pragma once

#include <functional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "weights/encoding.hpp"

namespace infersweep::weights {

struct Scheme {
  const Encoding* encoding = &encodings::plain;

  /// The checkpoint was made for inputs that are as narrow as its weights, as in W8A8 and W4A4.
  bool narrows_inputs = false;
};

/// What a checkpoint's `quant_method` means beyond its own settings.
struct Conventions {
  bool is_deepseek_v4 = false;  ///< Its scales and its head have that family's names.
  bool has_fp4_experts = false;
  bool has_latent_experts = false;
};

/// Which scheme a checkpoint says that each of its linear modules has.
class Quantization {
 public:
  /// Every module is plain.
  Quantization() = default;

  /// Reads a config's "quantization_config", or the "quantization" of an hf_quant_config.json.
  /// Refuses a method or a scheme that we cannot read.
  explicit Quantization(const JsonField& settings, const Conventions& conventions = {});

  [[nodiscard]] bool is_declared() const { return !rules_.empty(); }
  [[nodiscard]] bool has(kernels::WeightFormat format) const;
  [[nodiscard]] Scheme scheme_of(const std::string& module) const;

 private:
  /// The forms of a module's name that patterns are held against.
  struct Name {
    std::string whole;
    std::string plain;   ///< It lacks the part that names a multimodal model's text model.
    std::string dotted;  ///< It is the plain name between two dots.
  };

  struct Rule {
    std::function<bool(const Name& module)> applies;
    Scheme scheme;
  };

  static std::function<bool(const Name& module)> matcher(const std::string& pattern);

  void add(const std::string& pattern, const Scheme& scheme);
  void exclude(const JsonField& patterns);

  void read_fp8(const JsonField& settings, const Conventions& conventions);
  void read_modelopt_layers(const JsonField& layers);
  void read_modelopt(const JsonField& settings);
  void read_compressed_tensors(const JsonField& settings, const Conventions& conventions);
  void read_quark(const JsonField& settings);

  std::vector<Rule> rules_;  ///< The first that applies decides.
};

}  // namespace infersweep::weights
