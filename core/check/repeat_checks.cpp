// That the weights do not depend on the process: on when it runs, where it began, or its rank.
#include <unistd.h>

#include "check/checks.h"
#include "check/child.h"
#include "check/rig.h"
#include "distributed/network.h"
#include "train/commands.h"

namespace graft::core {

std::string check_repeatable(const Subject& subject) {
  const auto trained = [&](bool with_pauses) {
    return subject.isolated([&] {
      Rig rig(subject);
      rig.train();
      if (with_pauses) {
        rig.validate();
        rig.sample();
      }
      rig.train(check_steps - 1);
      return rig.fingerprint();
    });
  };
  const Json first = trained(false);
  if (first == trained(true)) return "";
  expect_same(first, trained(false),
              "two runs with one seed differ, so some randomness does not come from the host");
  throw Error("validation or sampling changes what is learnt, so a hook keeps state outside its buffers");
}

std::string check_resume(const Subject& subject) {
  const RunFolder whole{subject.scratch / "whole"};
  const auto trained = [&](const RunFolder& run, const std::string& resume) {
    return subject.isolated([&] {
      const fs::path config = subject.scratch / "resume.yaml";
      write_file(config, to_yaml(Experiment(subject.origin()).saved_config()), /*durable=*/false);
      train({{.from = config, .plugin_path = subject.plugin_path}, run.path, resume});
      return fingerprint_of(open_checkpoint(run.path).read(model_file));
    });
  };
  const Json unbroken = trained(whole, "");
  expect_same(
      unbroken,
      trained({subject.scratch / "resumed"},
              whole.checkpoints().path_of(whole.checkpoints().steps().front())),
      "a resumed run ends elsewhere than an unbroken one, so some state is not in a parameter or buffer");
  return "";
}

std::string check_ranks(const Subject& subject) {
  const File store = listen_on_loopback(0);
  const auto as_rank = [&](int rank) {
    return [&, rank] {
      const Ranks ranks{.rank = rank,
                        .size = 2,
                        .local_rank = rank,
                        .local_size = 2,
                        .address = "127.0.0.1",
                        .port = port_of(store),
                        .store_socket = rank == 0 ? dup(store.descriptor()) : -1};
      Rig rig(subject, {"train.device=cpu"}, ranks);
      rig.train(check_steps);
      rig.validate();
      return Json(rig.group.gather(rig.fingerprint()));
    };
  };
  Child first(as_rank(0));
  Child second(as_rank(1));
  const auto timeout = static_cast<double>(subject.request->timeout);
  Json both;
  try {
    both = first.result(timeout);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("lost the other ranks") != std::string::npos)
      second.result(timeout);  // It has the cause.
    throw;
  }
  second.result(timeout);
  expect_same(both[0], both[1], "the ranks end with different weights");
  return "";
}

}  // namespace graft::core
