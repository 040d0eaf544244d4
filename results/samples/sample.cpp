#include "samples/sample.hpp"

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::results {

const char* name_of(Status status) {
  if (status == Status::ok) {
    return "ok";
  }
  return status == Status::invalid ? "invalid" : "failed";
}

Status status_named(std::string_view name) {
  for (const Status status : {Status::ok, Status::invalid, Status::failed}) {
    if (name == name_of(status)) {
      return status;
    }
  }
  fail("a status is ok, invalid or failed, not '{}'", printable(name, 60));
}

Sample without_secrets(Sample sample) {
  // A label is never changed for happening to equal a variable's value.
  sample.identity = SecretHider().in_json(sample.identity);
  sample.aggregate = SecretHider().in_json(sample.aggregate);
  SecretHider hider = SecretHider::of_environment();
  sample.provenance = hider.in_json(sample.provenance);
  sample.log_tail = hider.in_text(sample.log_tail);
  sample.reason = hider.in_text(sample.reason);
  return sample;
}

}  // namespace infersweep::results
