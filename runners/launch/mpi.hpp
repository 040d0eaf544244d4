#pragma once

// How a process that is an MPI job gets its tasks.

#include <map>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/launch/setup.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

enum class MpiStart {
  none,    ///< It is no MPI job.
  srun,    ///< Slurm starts each task, with a supervisor or within the node's container of Pyxis.
  mpirun,  ///< It is one process on one machine, within whose container mpirun starts the tasks.
};

MpiStart mpi_start_of(const plan::PlannedProcess& process, const Settings& settings);

/// Throws if the process is an MPI job that cannot be started so.
void check_mpi_job(const plan::PlannedProcess& process, const plan::LaunchPlan& plan,
                   const Settings& settings);

/// Returns the words that start a command as so many tasks on this machine. mpirun listens only on
/// loopback, and keeps its files in `session_folder`.
Argv mpirun_starter(int tasks, const std::string& session_folder);

/// Wraps the command of a task that srun starts, since srun gives all tasks the same one. The task
/// gets the variables of its node, and tells the scripts for the set-up and the help which it is.
Argv as_mpi_task(const Argv& argv, const std::vector<std::map<std::string, std::string>>& by_node);

/// Wraps a command of Apptainer's, so that its container gets the task's variables from Slurm.
Argv passing_mpi_to_apptainer(const Argv& argv);

/// Open MPI takes these for orders from Slurm. With them, mpirun starts its ranks on the job's
/// first node, wherever it runs itself, and a program that starts MPI without mpirun aborts.
std::vector<std::string> variables_that_mislead_mpi(const Argv& argv);

/// Returns the names of the PMI variables that we have, since the sweep may run within a step.
std::vector<std::string> inherited_pmi_variables();

}  // namespace infersweep::runners
