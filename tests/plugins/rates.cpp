// Three parameters that start at 1 and always have the gradient 1, at different learning rates.
#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Rates {
  std::vector<Tensor> weights;

  explicit Rates(const Spec& spec) {
    spec.slot("sum", GRAFT_SLOT_VALUE, "The sum of the parameters.");
    spec.defaults("losses.sum", "{use: value}");
  }

  void build(const Builder& builder) {
    const Scope root = builder.network();
    weights = {root.parameter("full", ones({1})), root.with_rate_scale(0.5).parameter("half", ones({1})),
               root.with_rate_scale(0).with_rate_scale(4).parameter("still", ones({1}))};
  }

  void forward(const Context& context) const { context.fill("sum", {{"value", cat(weights).sum()}}); }
};

}  // namespace

GRAFT_MODEL(rates, Rates, "A test of rate scales.");
