// Class-conditional latent diffusion (Rombach et al., arXiv:2112.10752).
//
// A latent z turns into noise ε along a quarter circle: x = z·cos φ + ε·sin φ. The network predicts the
// velocity dx/dφ (Salimans and Ho, arXiv:2202.00512), and sampling follows that back from φ = π/2 to 0.
#include <numbers>

#include "denoiser.hpp"
#include "latent_space.hpp"

namespace latent_diffusion {
namespace {

constexpr double quarter_turn = std::numbers::pi / 2;

/// The class that has this name, or else this number.
int64_t find_class(const std::vector<std::string>& classes, const std::string& wanted) {
  if (const auto named = std::ranges::find(classes, wanted); named != classes.end())
    return named - classes.begin();
  std::string some;
  for (int64_t label = 0; label < std::ssize(classes); ++label) {
    if (wanted == std::to_string(label)) return label;
    if (label < 20) some += str(label == 0 ? "" : ", ", classes[label]);
  }
  throw InputError("sample.class is '", wanted, "'; give a number from 0 to ", classes.size() - 1,
                   ", or a name: ", some, classes.size() > 20 ? ", ..." : ".");
}

class LatentDiffusion {
 public:
  explicit LatentDiffusion(const Spec& spec) {
    const Options options = spec.options();
    vqgan_run_ = options.path("vqgan", /*optional=*/false, "A run or checkpoint of a VQGAN.");
    width_ = options.integer("width", 128, Range::at_least(norm_groups), "The denoiser's channels.");
    depth_ = options.integer("depth", 4, Range::at_least(1), "Its residual blocks.");
    unlabelled_ = options.real("unlabelled", 0.1, {0, 1}, "Share of training samples whose class is hidden.");
    if (width_ % norm_groups != 0)
      throw InputError("model.width is ", width_, ", but must be a multiple of ", norm_groups, ".");

    const Options sampling = spec.sample_options();
    class_name_ = sampling.text("class", "", "A class's name or number; by default each in turn.");
    steps_ = sampling.integer("steps", 20, Range::at_least(1), "From noise to a latent.");
    guidance_ =
        sampling.real("guidance", 2, Range::at_least(0), "0 ignores the class; above 1 overstates it.");

    spec.slot("velocity", GRAFT_SLOT_PAIR, "The predicted velocity against the true one.");
    spec.defaults("losses.velocity", "{use: l2}");
  }

  void build(const Builder& builder) {
    if (!builder.data().has("classes"))
      throw InputError("it needs labelled images, but data.train has no classes.");
    const std::vector<std::string> classes = builder.data().texts("classes");
    classes_ = std::ssize(classes);
    if (!class_name_.empty()) class_ = find_class(classes, class_name_);
    space_ = LatentSpace(builder, vqgan_run_);
    denoiser_ = Denoiser(builder.network(), space_.shape(1)[1], classes_ + 1, width_, depth_);
  }

  void forward(const Context& context) const {
    const int64_t count = context.batch_size();
    Tensor labels = context.batch()["label"];
    if (context.training())
      labels = labels.masked_fill(context.uniform("unlabelled", {count}) < unlabelled_, no_class());

    const Tensor latents = space_.encode(context);
    const Tensor noise = context.normal("noise", latents.shape());
    const Tensor angles = context.uniform("angle", {count, 1, 1, 1}) * quarter_turn;
    const Tensor noisy = latents * cos(angles) + noise * sin(angles);
    context.fill("velocity", {{"prediction", denoiser_(noisy, angles.flatten(), labels)},
                              {"target", noise * cos(angles) - latents * sin(angles)}});
  }

  void after_update(const Context& context) const { space_.after_update(context); }

  /// DDIM (Song et al., arXiv:2010.02502), with classifier-free guidance (Ho and Salimans, arXiv:2207.12598).
  void sample(const Context& context) const {
    const int64_t count = context.batch_size();
    const Tensor labels =
        class_ ? full({count}, *class_) : (arange(count) + context.first_sample()) % classes_;
    const double stride = quarter_turn / static_cast<double>(steps_);
    Tensor x = context.normal("noise", space_.shape(count));
    for (int64_t step = 0; step < steps_; ++step) {
      context.progress(step, steps_);
      const Tensor angles = full({count}, stride * static_cast<double>(steps_ - step));
      const Tensor velocity =
          lerp(denoiser_(x, angles, full_like(labels, no_class())), denoiser_(x, angles, labels), guidance_);
      x = x * std::cos(stride) - velocity * std::sin(stride);
    }
    const bool a_column_each = !class_ && count >= classes_;
    context.emit_images("grid", space_.decode(x), {.columns = a_column_each ? classes_ : 0, .animate = true});
  }

 private:
  /// The label after the last class's.
  int64_t no_class() const { return classes_; }

  std::string vqgan_run_;
  int64_t width_;
  int64_t depth_;
  double unlabelled_;
  std::string class_name_;
  int64_t steps_;
  double guidance_;

  int64_t classes_ = 0;
  std::optional<int64_t> class_;
  LatentSpace space_;
  Denoiser denoiser_;
};

}  // namespace

GRAFT_MODEL(latent_diffusion, LatentDiffusion,
            "Class-conditional diffusion in the latents of a frozen VQGAN.");

}  // namespace latent_diffusion
