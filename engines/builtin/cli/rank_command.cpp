// One of the processes that `serve` starts for a model on several devices.

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "engine_cli/commands.hpp"
#include "mpi/mpi_comm.hpp"
#include "platform/machine.hpp"
#include "ranks/rank_service.hpp"

namespace infersweep::engine_cli {
namespace {

/// Several of a job's nodes may be one machine, which only mpirun knows.
int ranks_on_this_machine(const ranks::Layout& layout) {
  const auto told = parse_integer(environment_variable("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(""));
  return static_cast<int>(std::max<std::int64_t>(told.value_or(layout.node_ranks()), 1));
}

}  // namespace

int run_rank(ModelFlags model_flags, const ServeFlags& flags, const ranks::Layout& layout) {
  const int neighbours = layout.uses_mpi ? ranks_on_this_machine(layout) : 1;
  if (model_flags.device.threads == 0) {
    model_flags.device.threads = std::max(1, usable_cpus() / ranks_on_this_machine(layout));
  }
  std::optional<ModelSetup> setup;
  std::unique_ptr<kernels::Device> device;
  std::unique_ptr<kernels::Comm> comm = layout.uses_mpi ? kernels::mpi::join_job() : nullptr;
  const int rank = comm ? comm->rank() : flags.rank;
  std::optional<ranks::RankService> service;
  try {
    if (comm && comm->ranks() != layout.ranks) {
      fail("MPI has joined {} ranks, not {}", comm->ranks(), layout.ranks);
    }
    device = device_for(model_flags, rank % layout.node_ranks());
    service.emplace(flags.rank_of, layout.token, rank,
                    !comm && rank == 0 ? device->new_group_id() : "");
    if (const std::string group_id = service->meet(); !comm) {
      comm = device->join_group(group_id, rank, layout.ranks);
    }
    setup.emplace(model_flags,
                  ModelSetup::Team{std::move(device), comm.get(), neighbours,
                                   rank % layout.node_ranks(), ranks_on_this_machine(layout)});
    model::Model& model = setup->load();
    executor::Rank executor(model, setup->draft());
    service->serve(executor, to_text(setup->describe()), setup->profiler());
  } catch (const std::exception& error) {
    if (!service) {
      service.emplace(flags.rank_of, layout.token, rank, "");
    }
    service->report(error.what());
    service->end_abruptly();
  }
  return 0;
}

}  // namespace infersweep::engine_cli
