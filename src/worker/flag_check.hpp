#pragma once

#include <map>
#include <string>

#include "planning/job_plan.hpp"

namespace infersweep::sweep {

/// Asks engines for their help, on this machine and with no GPU. It asks each just once.
class HelpReader {
 public:
  struct Answer {
    std::string text;
    std::string problem;  ///< It says why there is no text.
  };

  /// Asks in the process's container, after its set-up, or in its virtual environment.
  const Answer& help_of(const JobPlan& plan, const plan::PlannedProcess& process);

 private:
  std::map<std::string, Answer> answers_;
};

}  // namespace infersweep::sweep
