#include "scores.h"

namespace vqgan {
namespace {

/// 16 MiB.
constexpr int64_t scores_at_once = 1 << 22;
/// Keeps the logarithm of an unused code's share finite.
constexpr double share_floor = 1e-5;

/// Some consecutive rows of the matrix.
struct Rows {
  int64_t first;
  Tensor scores;

  Tensor of(const Tensor& whole) const { return whole.narrow(0, first, scores.size(0)); }
};

/// Visits all rows, in float32 and without gradients.
void for_rows(const Scores& scores, const std::function<void(const Rows&)>& visit) {
  const graft::GradMode no_gradients(false);
  const graft::Autocast exact(false);
  const int64_t count = std::max<int64_t>(scores_at_once / scores.weights.size(0), 1);
  for (int64_t first = 0; first < scores.vectors.size(0); first += count)
    visit({first, linear(scores.vectors.slice(0, first, first + count), scores.weights, scores.bias)});
}

/// The gradients of the three tensors of `backward.inputs`. `slope` is given some rows with their log
/// softmax, and returns the loss's derivative by the softmax itself.
std::vector<Tensor> through_softmax(const graft::Backward& backward,
                                    const std::function<Tensor(const Rows&, const Tensor&)>& slope) {
  const Scores scores{backward.inputs[0], backward.inputs[1], backward.inputs[2]};
  const Scores sums{empty_like(scores.vectors), zeros_like(scores.weights), zeros_like(scores.bias)};
  for_rows(scores, [&](const Rows& rows) {
    const Tensor log_p = log_softmax(rows.scores, 1);
    const Tensor p = log_p.exp();
    const Tensor weighted = p * slope(rows, log_p);
    const Tensor by_score = weighted.addcmul_(p, weighted.sum(1, true), -1);
    rows.of(sums.vectors).copy_(mm(by_score, scores.weights));
    sums.weights.add_(mm(by_score.t(), rows.of(scores.vectors)));
    sums.bias.add_(by_score.sum(0));
  });
  return {sums.vectors, sums.weights, sums.bias};
}

Tensor negative_entropy(const Tensor& shares) { return (shares * log(shares + share_floor)).sum(); }

}  // namespace

Tensor best_codes(const Scores& scores) {
  Tensor best = graft::empty(scores.vectors.size(0), DType::i64);
  for_rows(scores, [&](const Rows& rows) { rows.of(best).copy_(rows.scores.max(1)[1]); });
  return best;
}

Tensor softmax_gradient_path(const Scores& scores, const Tensor& values) {
  const auto derivative = [values = values.detach()](const graft::Backward& backward) {
    return through_softmax(backward, [&](const Rows& rows, const Tensor& /*log_p*/) {
      return mm(rows.of(backward.gradients[0]), values.t());
    });
  };
  return graft::with_backward({scores.vectors, scores.weights, scores.bias}, {zeros_like(scores.vectors)},
                              derivative)[0];
}

Tensor entropy_loss(const Scores& scores, double temperature) {
  const Scores sharp{scores.vectors, scores.weights / temperature, scores.bias / temperature};
  const int64_t count = scores.vectors.size(0);
  const Tensor entropy = graft::zeros({});
  const Tensor shares = zeros_like(scores.bias);
  for_rows(sharp, [&](const Rows& rows) {
    const Tensor log_p = log_softmax(rows.scores, 1);
    const Tensor p = log_p.exp();
    entropy.sub_((p * log_p).sum() / count);
    shares.add_(p.sum(0) / count);
  });

  // The first term's derivative is −log p − 1, and a softmax takes no notice of the constant.
  const Tensor by_share = log(shares + share_floor) + shares / (shares + share_floor);
  const auto derivative = [by_share, count](const graft::Backward& backward) {
    const Tensor factor = backward.gradients[0] / count;
    return through_softmax(
        backward, [&](const Rows& /*rows*/, const Tensor& log_p) { return (by_share - log_p).mul_(factor); });
  };
  return graft::with_backward({sharp.vectors, sharp.weights, sharp.bias},
                              {entropy + negative_entropy(shares)}, derivative)[0];
}

Tensor sign_entropy_loss(const Tensor& vectors, double temperature) {
  // The channels' signs are independent, so p is the outer product of two distributions over half of
  // the channels each. Their entropies add, and p's mean is one product of two small matrices.
  const int64_t bits = vectors.size(1);
  Tensor entropy = graft::zeros({});
  std::vector<Tensor> halves;
  for (const Tensor& part : split_with_sizes(vectors, {bits / 2, bits - (bits / 2)}, 1)) {
    const Tensor patterns = signs_of(graft::arange(int64_t{1} << part.size(1)), part.size(1));
    const Tensor log_p = log_softmax(mm(part, patterns.t() * (2 / temperature)), 1);
    entropy = entropy - (halves.emplace_back(log_p.exp()) * log_p).sum(1).mean();
  }
  return entropy + negative_entropy(mm(halves[0].t(), halves[1]) / vectors.size(0));
}

Tensor signs_of(const Tensor& indices, int64_t bits) {
  const Tensor ones = bitwise_and(bitwise_right_shift(indices.unsqueeze(1), graft::arange(bits)), 1);
  return ones.to(DType::f32) * 2 - 1;
}

}  // namespace vqgan
