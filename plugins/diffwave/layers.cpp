#include "layers.h"

namespace diffwave {

NormedWeight::NormedWeight(const Scope& scope, const graft::Shape& shape) {
  const Tensor v = graft::empty(shape);
  const double bound = 1 / std::sqrt(static_cast<double>(v[0].numel()));
  v.uniform_(-bound, bound);
  graft::Shape one_a_row(shape.size(), 1);
  one_a_row[0] = shape[0];
  bias_ = scope.parameter("bias", graft::empty(shape[0]).uniform_(-bound, bound));
  g_ = scope.parameter("weight_g", linalg_vector_norm(v.flatten(1), 2, {1}).view(one_a_row));
  v_ = scope.parameter("weight_v", v);
}

Tensor NormedWeight::weight(Pass& pass) const {
  return pass.weights(this, [&] { return _weight_norm(v_, g_); });
}

Tensor NormedConv::operator()(const Tensor& x, Pass& pass, const Tensor& residual) const {
  static const graft::Op convolution("graft::convolution");
  return convolution.tensor({x, affine_.weight(pass), affine_.bias(), residual, graft::Shape{1},
                             graft::Shape{reach_}, graft::Shape{dilation_}});
}

StepEmbedding::StepEmbedding(const Scope& scope, const graft::Shape& widths)
    : frequencies_(graft::logspace(0, -4, widths[0] / 2, 10, DType::f64).to(DType::f32)),
      first_(scope / "fc_t1", widths[0], widths[1]),
      second_(scope / "fc_t2", widths[1], widths[2]) {}

Tensor StepEmbedding::operator()(const Tensor& steps) const {
  const Tensor angles = steps.to(DType::f32).unsqueeze(1) * frequencies_;
  return silu(second_(silu(first_(graft::cat({sin(angles), cos(angles)}, 1)))));
}

Head::Head(const Scope& root, int64_t width)
    : hidden_(root / "final_conv.0.conv", width, width), output_(root / "final_conv.2.conv", width, 1, 1) {
  output_.weight.zero_();
  output_.bias.zero_();
}

}  // namespace diffwave
