#include "adaptive.h"

namespace vqgan {
namespace {

bool is_adaptive(const graft::Term& term) { return term.options.flag("adaptive"); }

Tensor plus(const Tensor& sum, const Tensor& part) { return sum.defined() ? sum + part : part; }

void check_adaptive(const graft::Term& term, const Tensor& reference, const Tensor& last_layer) {
  const auto refuse = [&](const char* reason) {
    throw InputError("losses.", term.name, ".adaptive ", reason, "; set it to false.");
  };
  if (term.slot != "adversarial") refuse("is only for terms on the slot 'adversarial'");
  if (!reference.defined()) refuse("needs an active term on the slot 'reconstruction' to compare with");
  if (!last_layer.requires_grad()) refuse("needs the decoder's last layer to be trained, but that is frozen");
}

}  // namespace

Tensor adaptive_sum(const Context& context, const std::vector<graft::Term>& terms,
                    const Tensor& reconstruction, const Tensor& last_layer) {
  const bool adapts = std::ranges::any_of(terms, is_adaptive);
  Tensor reference;
  Tensor others;
  for (const graft::Term& term : terms) {
    if (is_adaptive(term)) continue;
    Tensor& sum = adapts && term.slot == "reconstruction" ? reference : others;
    sum = plus(sum, term.value * term.weight);
  }
  if (!adapts) return others;
  for (const graft::Term& term : terms) {
    if (is_adaptive(term)) check_adaptive(term, reference, last_layer);
  }

  // These terms reach the autoencoder only through the reconstruction. So each is differentiated
  // up to there just once, for both λ and the update, which spares a second backward pass through
  // the discriminator and through a perceptual loss's network.
  const auto slope_of = [&](const Tensor& value) { return graft::grad(value, {reconstruction})[0]; };
  const auto strength_of = [&](const Tensor& slope) {
    return linalg_vector_norm(graft::grad(reconstruction * slope, {last_layer})[0]);
  };
  Tensor value = reference.detach();
  Tensor slope = slope_of(reference);
  const Tensor strength = strength_of(slope);
  for (const graft::Term& term : terms) {
    if (!is_adaptive(term)) continue;
    const Tensor own = slope_of(term.value);
    const Tensor lambda = (strength / (strength_of(own) + 1e-4)).clamp_max(1e4);
    context.publish("adaptive_weight", lambda);
    context.metric(term.name == "adversarial" ? "adaptive_weight" : ("adaptive_weight_" + term.name).c_str(),
                   lambda);
    value = value + term.value.detach() * lambda * term.weight;
    slope = addcmul(slope, own, lambda, term.weight);
  }
  // This part is 0, and has that slope.
  return plus(others, value + ((reconstruction - reconstruction.detach()) * slope).sum());
}

}  // namespace vqgan
