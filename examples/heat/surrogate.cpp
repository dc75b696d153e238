// A small network that takes the temperatures on a ring many solver steps ahead at once.
#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Surrogate {
  static constexpr int64_t kernel = 9;
  static constexpr int64_t reach = 3 * (kernel / 2);

  int64_t width;
  nn::Sequential net;

  explicit Surrogate(const Spec& spec)
      : width(spec.options().integer("width", 16, Range::at_least(1), "Channels of the hidden layers.")) {
    spec.slot("state", GRAFT_SLOT_PAIR, "The predicted temperatures against the solver's.");
    spec.defaults("losses.state", "{use: l2}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    net = {nn::Conv1d(root / "in", 1, width, kernel), nn::SiLU{},
           nn::Conv1d(root / "mix", width, width, kernel), nn::SiLU{},
           nn::Conv1d(root / "out", width, 1, kernel)};
  }

  // [N, cells] -> [N, cells]
  Tensor advance(const Tensor& before) const {
    return before + net(before.unsqueeze(1).pad({reach, reach}, "circular")).squeeze(1);
  }

  void forward(const Context& context) const {
    const MapView batch = context.batch();
    context.fill("state", {{"prediction", advance(batch["before"])}, {"target", batch["after"]}});
  }

  void predict(const Context& context, const Map& outputs) const {
    outputs.set("after", advance(context.batch()["before"]));
  }
};

}  // namespace

GRAFT_MODEL(surrogate, Surrogate, "Predicts how heat spreads along a ring.");
