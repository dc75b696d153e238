// Losses whose values the tests of early stopping and of anomaly detection dictate.
#include <graft/graft.hpp>

#include <cmath>

namespace {

using namespace graft;

struct Scripted {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};
  std::vector<double> scores;

  explicit Scripted(const Options& options)
      : scores(options.reals("scores", {}, {}, "Its value in validation, by step; NaN if negative.")) {}

  Tensor loss(const Context& context, const Slot& slot) const {
    const double score = scores[std::min(static_cast<size_t>(context.step()), scores.size() - 1)];
    return slot["logits"].mean() * 0 + (score < 0 && !context.training() ? NAN : score);
  }
};

/// Attention among the samples, with a mask of -inf, into memory that starts out as it was left.
struct MaskedAttention {
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};
  std::string fault;

  explicit MaskedAttention(const Options& options)
      : fault(options.choice("fault", {"none", "masks_all", "overflow"}, "What goes wrong.")) {}

  Tensor loss(const Context& /*context*/, const Slot& slot) const {
    const Tensor logits = slot["logits"];
    const int64_t count = logits.size(0);
    const Tensor hidden = ones({count, count}, DType::boolean).triu(fault == "masks_all" ? 0 : 1);
    const Tensor mask = zeros({count, count}).masked_fill(hidden, -INFINITY);
    Tensor scores = matmul(logits, logits.transpose(0, 1)) / 100;
    if (fault == "overflow") scores = exp(scores + 1000);
    const Tensor mixed = matmul(softmax(scores + mask, 1), logits);

    std::ignore = full({2, count, logits.size(1)}, NAN);
    const Tensor both = empty({2, count, logits.size(1)});
    both.select(0, 0).copy_(mixed);
    both.select(0, 1).copy_(logits);
    return both.square().mean();
  }
};

}  // namespace

GRAFT_LOSS(scripted, Scripted, "A test loss with given values.");
GRAFT_LOSS(masked_attention, MaskedAttention, "A test loss with harmless infinities.");
