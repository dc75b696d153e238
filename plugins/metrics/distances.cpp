// How far the generated pictures, as a set, are from the real ones.
#include "features.h"

namespace metrics {
namespace {

using graft::DType;

/// Heusel et al., arXiv:1706.08500: ‖μ₁ − μ₂‖² + tr(Σ₁ + Σ₂ − 2·√(Σ₁Σ₂)) for the Gaussians that fit the
/// features.
class Frechet {
 public:
  static constexpr std::array kinds = FeatureExtractor::kinds;

  explicit Frechet(const graft::Options& options) : extractor_(options) {}
  void build(const graft::Builder& builder) { extractor_.build(builder); }

  void update(const graft::Context& /*context*/, const graft::Slot& input,
              const graft::Totals& totals) const {
    const auto [generated, real] = extractor_(input);
    constexpr int64_t most_features = 16384;
    if (real.size(1) > most_features) {
      throw graft::InputError("its network gives ", real.size(1), " features, and the limit is ",
                              most_features, '.');
    }
    totals.add("count", graft::full({}, real.size(0), DType::f64));
    for (const auto& [side, features] : {std::pair("generated", generated), std::pair("real", real)}) {
      const Tensor wide = features.to(DType::f64);
      totals.add(graft::str(side, ".sum"), wide.sum(0));
      totals.add(graft::str(side, ".products"), mm(wide.t(), wide));
    }
  }

  void compute(const graft::Context& context) const {
    const graft::MapView totals = context.batch();
    const auto count = totals["count"].item<int64_t>();
    extractor_.describe(context, count, totals["real.sum"].size(0));
    const Gaussian generated(totals.section("generated"), count);
    const Gaussian real(totals.section("real"), count);
    // A model that has diverged gets no score, where an eigensolver would end the run.
    if (!std::isfinite((generated.covariance.sum() + real.covariance.sum()).item())) {
      context.metric("", graft::full({}, NAN));
      return;
    }
    // With Σ₁ = RRᵀ, Σ₁Σ₂ has the eigenvalues of the symmetric RᵀΣ₂R.
    const auto [values, vectors] = linalg_eigh(real.covariance);
    const Tensor root = vectors * sqrt(values.clamp_min(0));
    const Tensor overlap =
        sqrt(linalg_eigh(mm(mm(root.t(), generated.covariance), root))[0].clamp_min(0)).sum();
    const Tensor distance = square(generated.mean - real.mean).sum() + trace(generated.covariance) +
                            trace(real.covariance) - (2 * overlap);
    context.metric("", distance.clamp_min(0));
  }

 private:
  struct Gaussian {
    Gaussian(const graft::MapView& sums, int64_t count)
        : mean(sums["sum"] / count),
          covariance((sums["products"] - outer(sums["sum"], mean)) / (count - 1)) {}

    Tensor mean;
    Tensor covariance;
  };

  FeatureExtractor extractor_;
};

/// Bińkowski et al., arXiv:1801.01401: the unbiased MMD² under the kernel (x·y / D + 1)³.
class Kid {
 public:
  static constexpr std::array kinds = FeatureExtractor::kinds;

  explicit Kid(const graft::Options& options)
      : extractor_(options),
        block_size_(options.integer("block_size", 1000, {4, 16384},
                                    "The most samples in each of the blocks whose estimates are averaged.")) {
  }
  void build(const graft::Builder& builder) { extractor_.build(builder); }

  void update(const graft::Context& /*context*/, const graft::Slot& input,
              const graft::Totals& totals) const {
    const auto [generated, real] = extractor_(input);
    totals.append("generated", generated);
    totals.append("real", real);
  }

  void compute(const graft::Context& context) const {
    const Tensor generated = context.batch()["generated"];
    const Tensor real = context.batch()["real"];
    const int64_t count = real.size(0);
    extractor_.describe(context, count, real.size(1));
    // Block b has every n-th sample from b on, since data is often sorted by class.
    const int64_t blocks = (count + block_size_ - 1) / block_size_;
    std::vector<Tensor> estimates;
    estimates.reserve(static_cast<size_t>(blocks));
    for (int64_t block = 0; block < blocks; ++block) {
      estimates.push_back(squared_mmd(generated.slice(0, block, count, blocks).to(DType::f64),
                                      real.slice(0, block, count, blocks).to(DType::f64)));
    }
    const Tensor all = graft::stack(estimates);
    context.metric("", all.mean());
    if (blocks > 1)
      context.metric("std_error", sqrt(square(all - all.mean()).sum() / (blocks * (blocks - 1))));
  }

 private:
  static Tensor squared_mmd(const Tensor& x, const Tensor& y) {
    const auto kernel = [](const Tensor& a, const Tensor& b) {
      return pow((mm(a, b.t()) / a.size(1)) + 1, 3);
    };
    const auto within = [&](const Tensor& a) {
      const Tensor all = kernel(a, a);
      return (all.sum() - trace(all)) / (a.size(0) * (a.size(0) - 1));
    };
    return within(x) + within(y) - (2 * kernel(x, y).mean());
  }

  FeatureExtractor extractor_;
  int64_t block_size_;
};

}  // namespace

GRAFT_METRIC(frechet, Frechet,
             "The Frechet distance of generated from real pictures; FID, with Inception's features.");
GRAFT_METRIC(kid, Kid,
             "The kernel distance of generated from real pictures, which is unbiased for few samples.");

}  // namespace metrics
