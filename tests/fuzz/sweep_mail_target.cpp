// What a sweep and its worker leave for each other. The first byte is 'o' for an order, and else it
// is a worker's message.

#include "channel/mailbox.hpp"
#include "fuzz/target.hpp"

namespace infersweep::fuzz {
namespace {

void take_sweep_mail(std::string_view input) {
  const std::string_view contents = input.substr(input.empty() ? 0 : 1);
  if (input.starts_with('o')) {
    scratch_file("order", contents);
    sweep::read_order(scratch().path());
    return;
  }
  const sweep::Mailbox mailbox(scratch().path());
  scratch_file("mail/1", contents);
  mailbox.receive([](const sweep::Message& /*message*/) {});
}

std::vector<std::string> sweep_mail_seeds() {
  const TemporaryFolder folder;
  sweep::Order order{.points = {{}}};
  order.launch.work_folder = folder.path();
  order.launch.plan.processes.push_back({.name = "server"});
  order.launch.settings.slurm.emplace();
  sweep::write_order(order);
  sweep::Mailbox(folder.path())
      .post({.kind = sweep::Message::Kind::report,
             .phase = "load",
             .report = {.requests = {{}}, .failure = runners::Failure{}}});
  return {'o' + source_file(folder / "order"),
          'm' + source_file(list_folder(folder / "mail").at(0))};
}

}  // namespace

Target sweep_mail_target() {
  return {"sweep-mail", take_sweep_mail, sweep_mail_seeds};
}

}  // namespace infersweep::fuzz
