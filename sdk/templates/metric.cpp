#include <graft/graft.hpp>

using namespace graft;

namespace {

struct TopK {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};
  int64_t k;

  explicit TopK(const Options& options)
      : k(options.integer("k", 3, Range::at_least(1), "How many guesses count.")) {}

  // Gives sums, and not means: the host adds them up over batches and ranks.
  void update(const Context& /*context*/, const Slot& slot, const Totals& totals) const {
    const Tensor logits = slot["logits"];
    const Tensor better = (logits > logits.gather(1, slot["labels"].unsqueeze(1))).sum(1);
    totals.add("hits", (better < k).sum());
    totals.add("count", ones_like(better).sum());
  }

  // The name "" is logged as val/<the entry's name>.
  static void compute(const Context& context) {
    context.metric("", context.batch()["hits"] / context.batch()["count"], GRAFT_METRIC_HIGHER_IS_BETTER);
  }
};

}  // namespace

GRAFT_METRIC(my_plugin, TopK, "How often the label is among the k likeliest classes.");
