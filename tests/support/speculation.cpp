#include "support/speculation.hpp"

#include <numeric>

#include "executor/draft_model.hpp"
#include "support/catch.hpp"
#include "support/edited_checkpoint.hpp"

namespace infersweep::testing {

Speculator::Speculator(const fs::path& folder, std::unique_ptr<kernels::Device> device,
                       model::Options options, const fs::path& draft_folder)
    : device_(std::move(device)) {
  text::ModelSource source(folder, "", {}, {});
  text::ModelSource draft_source(draft_folder.empty() ? folder : draft_folder, "", {}, {});
  model::Config config = model::load_config(source);
  std::optional<executor::DraftPlan> plan;
  if (draft_folder.empty()) {
    add_draft_head(config);
  } else {
    options.companion =
        plan.emplace(model::load_config(draft_source), config, options, *device_).companion();
  }
  const model::Capacity capacity =
      plan_capacity(config, options, *device_, device_->available_bytes());
  model_ =
      std::make_unique<model::Model>(config, capacity, *weights::open_checkpoint(source), *device_);
  if (plan) {
    draft_device_ = device_->sibling();
    draft_ =
        std::make_unique<model::Model>(plan->config(), plan->capacity_beside(capacity),
                                       *weights::open_checkpoint(draft_source), *draft_device_);
  }
  rank_.emplace(*model_, draft_.get());
}

void check_head_parity(const std::string& name, const DeviceMaker& make_device) {
  INFO(name);
  EditedCheckpoint checkpoint(name);
  for (const auto& [tensor, contents] : EditedCheckpoint(name + "-head").tensors) {
    checkpoint.tensors[tensor] = contents;
  }
  Speculator speculator(checkpoint.save(), make_device(),
                        {.max_length = 32, .max_sequences = 1, .draft_tokens = 2});
  model::Model& model = speculator.model();

  const JsonField expectation = expected(name + "-head-logits");
  const std::vector<int> prompt = expectation["prompt"].integers(0, 1 << 20);
  std::vector<std::int32_t> pages(model.capacity().pages);
  std::iota(pages.begin(), pages.end(), 0);
  int cached = 0;
  for (const JsonField& point : expectation["cases"].items()) {
    const int end = point["position"].int32(0, 31) + 1;
    const bool is_second_draft = end + 1 == std::ssize(prompt);
    model::StepItem item{std::span(prompt).subspan(cached, end - cached), cached, pages,
                         kernels::SampleRequest{}};
    if (!is_second_draft) {
      model.step({&item, 1});
    }
    item.tokens = std::span(prompt).subspan(cached + 1, end - cached);
    model.step({&item, 1}, is_second_draft ? model::Pass::later_draft : model::Pass::first_draft);
    CHECK(logit_error_at(point, model.read_logits(0)) <= bf16_tolerance);
    cached = end;
  }
}

}  // namespace infersweep::testing
