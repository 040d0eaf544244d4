#include "results/sample.hpp"

#include "base/error.hpp"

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
  fail("a stored sample has the unknown status '{}'", name);
}

}  // namespace infersweep::results
