// The two losses of WGAN-GP. They know only the standard slots, so any GAN can use them.
#include <graft/graft.hpp>

using namespace graft;

namespace {

/// The critic minimises mean f(fake) − mean f(real), and the generator −mean f(fake).
struct Wasserstein {
  static constexpr std::array kinds{GRAFT_SLOT_CRITIC, GRAFT_SLOT_GENERATOR};

  static Tensor loss(const Context& context, const Slot& slot) {
    const Tensor fake = slot["fake"].mean(DType::f32);
    if (slot.kind() == GRAFT_SLOT_GENERATOR) return -fake;
    const Tensor distance = slot["real"].mean(DType::f32) - fake;
    context.metric("distance", distance);
    return -distance;
  }
};

/// mean (‖∇f(x)‖ − 1)², at a random point x between each real sample and a generated one.
struct GradientPenalty {
  static constexpr std::array kinds{GRAFT_SLOT_CRITIC};

  static Tensor loss(const Context& context, const Slot& slot) {
    const Tensor real = slot["real_input"].detach().to(DType::f32);
    const Tensor fake = slot["fake_input"].detach().to(DType::f32);
    const Tensor mix = context.uniform("mix", {context.batch_size(), 1});
    const Tensor between = lerp(real.flatten(1), fake.flatten(1), mix).view_as(real).requires_grad_();

    const GradMode on(true);  // Validation runs without gradients, but this one is the loss itself.
    const Tensor scores = slot.function("critic")(between);
    // With create_graph, the host's backward pass goes through this gradient: the second derivative.
    const Tensor gradient = grad(scores, {between}, /*create_graph=*/context.training())[0];
    const Tensor slope = linalg_vector_norm(gradient.flatten(1), 2, 1);
    context.metric("slope", slope);
    return square(slope - 1).mean();
  }
};

}  // namespace

GRAFT_LOSS(wasserstein, Wasserstein, "The difference of the critic's mean scores.");
GRAFT_LOSS(gradient_penalty, GradientPenalty,
           "Holds the critic's slope at 1 between real and generated samples.");
