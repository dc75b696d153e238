#include "s4.h"

#include <numbers>

namespace diffwave {
namespace {

constexpr int64_t modes = 32;  ///< Conjugate pairs of states.

Tensor with_conjugates(const Tensor& z) { return graft::cat({z, conj_physical(z)}, -1); }

/// The frequencies of a real DFT, by their half angles φ = πk/length. They are made in float64, since
/// the kernel is very sensitive to their errors.
struct Nodes {
  explicit Nodes(int64_t length) {
    const Tensor angle =
        graft::arange((length / 2) + 1, DType::f64) * (std::numbers::pi / static_cast<double>(length));
    cosine = cos(angle).to(DType::c64);
    rise = (sin(angle) * std::complex<double>(0, 2)).to(DType::c64);
    turn = polar(ones_like(angle), angle).to(DType::c64);
  }

  /// poles [H, n] -> 1 / (2i·sin φ − pole·cos φ), [H, n, K].
  Tensor resolvent(const Tensor& poles) const {
    return reciprocal(addcmul(rise, poles.unsqueeze(2), cosine, -1));
  }

  Tensor cosine;  ///< cos φ
  Tensor rise;    ///< 2i·sin φ
  Tensor turn;    ///< exp(iφ)
};

/// values [H, M, n], poles [H, n] -> values·resolvent(poles), [H, M, K].
/// The resolvent of 128 channels and 16,000 samples has 500 MB. So it is made for a few channels at a
/// time, and made again in backward.
Tensor cauchy_sums(const Tensor& values, const Tensor& poles, const Nodes& nodes) {
  constexpr int64_t most_elements = 1 << 21;
  const int64_t channels = std::max<int64_t>(1, most_elements / (poles.size(1) * nodes.rise.size(0)));

  std::vector<Tensor> sums;
  for (int64_t first = 0; first < poles.size(0); first += channels) {
    const auto own = [&](const Tensor& all) { return all.detach().slice(0, first, first + channels); };
    sums.push_back(bmm(own(values), nodes.resolvent(own(poles))));
  }

  // The sums are holomorphic, and the resolvent r has the derivative r²·cos φ by its pole.
  const auto backward = [nodes, channels](const graft::Backward& saved) {
    std::vector<Tensor> by_values;
    std::vector<Tensor> by_poles;
    for (int64_t first = 0; first < saved.inputs[1].size(0); first += channels) {
      const auto own = [&](const Tensor& all) { return all.slice(0, first, first + channels); };
      const Tensor incoming = conj_physical(own(saved.gradients[0]));
      const Tensor r = nodes.resolvent(own(saved.inputs[1]));
      by_values.push_back(bmm(incoming, r.transpose(1, 2)));
      by_poles.push_back(
          (own(saved.inputs[0]) * bmm(incoming * nodes.cosine, (r * r).transpose(1, 2))).sum({1}));
    }
    return std::vector{conj_physical(graft::cat(by_values)), conj_physical(graft::cat(by_poles))};
  };
  return graft::with_backward({values, poles}, {graft::cat(sums)}, backward)[0];
}

}  // namespace

StateSpace StateSpace::initial(int64_t channels) {
  // HiPPO-LegS is −½·I − p·pᵀ plus a skew-symmetric matrix, in whose eigenvectors the states are kept.
  const Tensor p = sqrt(graft::arange(2 * modes, DType::f64) + 0.5);
  const Tensor above = outer(p, p).triu(1);
  const auto [frequencies, vectors] = linalg_eigh(complex(zeros_like(above), above.t() - above));
  const Tensor rank_one = view_as_real(mv(conj_physical(vectors).t(), p.to(DType::c128)).narrow(0, 0, modes))
                              .to(DType::f32)
                              .expand({1, channels, modes, 2});
  return {.C = graft::empty({2, channels, modes, 2}).normal_(0, std::sqrt(0.5)),
          .log_dt = graft::empty(channels).uniform_(std::log(0.001), std::log(0.1)),
          .B = rank_one * std::numbers::sqrt2,
          .P = rank_one,
          .inv_w_real = graft::full({channels, modes}, std::log(0.5), DType::f32),
          .w_imag = frequencies.narrow(0, 0, modes).to(DType::f32).expand({channels, modes})};
}

void StateSpace::for_each(const std::function<void(const char*, Tensor&)>& visit) {
  visit("C", C);
  visit("log_dt", log_dt);
  visit("B", B);
  visit("P", P);
  visit("inv_w_real", inv_w_real);
  visit("w_imag", w_imag);
}

// It works on the real and imaginary parts of the 32 states, which takes a quarter of the arithmetic.
Tensor StateSpace::folded_readout(int64_t length) const {
  const auto parts = [](const Tensor& z) { return z.to(DType::f64).transpose(-1, -2).flatten(-2); };
  const Tensor decay = diag_embed(-exp(inv_w_real.to(DType::f64)));
  const Tensor spin = diag_embed(w_imag.to(DType::f64));
  const Tensor p = parts(P[0]);
  const Tensor a = graft::cat({graft::cat({decay, -spin}, 2), graft::cat({spin, decay}, 2)}, 1) -
                   (2 * p.unsqueeze(2) * p.unsqueeze(1));
  const Tensor half_step = a * (exp(log_dt.to(DType::f64)) / 2).view({-1, 1, 1});
  const Tensor identity = graft::eye(2 * modes, DType::f64);

  const Tensor conjugation = graft::Tensor::from<double>({1, -1});
  const Tensor readout = parts(C * conjugation).transpose(0, 1);
  Tensor tail = readout;
  Tensor power = linalg_solve(identity - half_step, identity + half_step);
  for (int64_t left = length; left > 0; left /= 2) {
    if (left % 2 == 1) tail = bmm(tail, power);
    if (left > 1) power = bmm(power, power);
  }
  return ((readout - tail).unflatten(2, {2, modes}).permute({1, 0, 3, 2}) * conjugation).to(DType::f32);
}

// The kernel's DFT by Woodbury's identity, in a form that does not divide by zero at the Nyquist frequency.
Tensor StateSpace::kernel(int64_t length) const {
  const Nodes nodes(length);
  const Tensor step = exp(log_dt).unsqueeze(1);
  const Tensor p = view_as_complex(P);
  const Tensor rows = graft::cat({view_as_complex(C), conj(p)});
  const Tensor columns = graft::cat({view_as_complex(B), p});
  const Tensor values = (columns.unsqueeze(1) * rows * step).flatten(0, 1).transpose(0, 1);
  const Tensor poles = complex(-exp(inv_w_real), w_imag) * step;

  const std::vector<Tensor> sums =
      cauchy_sums(with_conjugates(values), with_conjugates(poles), nodes).split_with_sizes({2, 1, 2, 1}, 1);
  const Tensor& cb = sums[0];
  const Tensor& pb = sums[1];
  const Tensor& cp = sums[2];
  const Tensor& pp = sums[3];
  const Tensor spectrum = (cb - (cp * (nodes.cosine * pb / (1 + (nodes.cosine * pp))))) * nodes.turn;
  return fft_irfft(spectrum, length).transpose(0, 1);
}

S4::S4(const Scope& scope, int64_t channels, int64_t length)
    : length_(length),
      direct_(scope.parameter("D", graft::empty({1, channels}).normal_())),
      system_(StateSpace::initial(channels)) {
  const Scope inner = scope / "kernel.kernel";
  system_.C = system_.folded_readout(length);
  system_.for_each([&](const char* name, Tensor& tensor) { tensor = inner.parameter(name, tensor); });
  folded_length_ = inner.buffer("L", graft::full({}, length, DType::i64));
  output_ = nn::Conv1d(scope / "output_linear.0", channels, 2 * channels, 1);
}

Tensor S4::operator()(const Tensor& x, Pass& pass) const {
  return glu(output_(gelu(convolve(x.to(DType::f32), pass))), 1);
}

Tensor S4::convolve(const Tensor& x, Pass& pass) const {
  const graft::Autocast full_precision(false);
  const int64_t length = x.size(2);
  const int64_t taps = std::min(length, length_);
  // One circular kernel: the past, and from the far end backwards the future, which begins at t + 1.
  const Tensor spectrum = pass.conditions(this, [&] {
    if (!graft::is_training()) expect_length(folded_length_.item<int64_t>());
    const std::vector<Tensor> sides = cut(system_.kernel(length_), {0, taps}).unbind();
    return fft_rfft(graft::cat({extend(sides[0], length), sides[1].flip({1})}, 1));
  });
  const Tensor y = fft_irfft(fft_rfft(x, length + taps) * spectrum, length + taps);
  return addcmul(cut(y, {0, length}), x, direct_.unsqueeze(2));
}

void S4::expect_length(int64_t trained) const {
  if (trained == length_) return;
  throw InputError("these weights have an S4 kernel of ", trained, " taps where the model has ", length_,
                   "; set model.sashimi.kernel_length to the length of the clips that they were trained on.");
}

void S4::adopt(const graft::Map& weights, const std::string& prefix) const {
  const std::string inner = prefix + "kernel.kernel.";
  if (const auto trained = weights[inner + "L"].item<int64_t>(); trained != 0) {
    expect_length(trained);
    return;
  }
  StateSpace theirs = system_;
  bool fits = true;
  theirs.for_each([&](const char* name, Tensor& tensor) {
    const Tensor given = weights.find(inner + name);
    fits = fits && given.defined() && given.shape() == tensor.shape();
    if (fits) tensor = given.to(graft::Device::run);
  });
  if (!fits) return;  // The host lists what is missing or misshapen.
  weights.set(inner + "C", theirs.folded_readout(length_).to(graft::Device::cpu));
  weights.set(inner + "L", graft::full({}, length_, DType::i64, graft::Device::cpu));
}

}  // namespace diffwave
