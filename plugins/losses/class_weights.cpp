#include "class_weights.h"

#include <charconv>
#include <cmath>

namespace losses {

using graft::InputError;
using graft::Tensor;

ClassWeights::ClassWeights(const graft::Options& options, const char* key, const char* help) : key_(key) {
  const std::vector<std::string> words = options.texts(key, help);
  balanced_ = words == std::vector<std::string>{"balanced"};
  if (balanced_) return;
  for (const std::string& word : words) {
    double& number = numbers_.emplace_back(-1);
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, number).ptr != end || !std::isfinite(number) || number < 0)
      throw InputError(key, " must be `balanced` or a list of numbers from 0 up, but it has '", word, "'.");
  }
}

void ClassWeights::build(const graft::MapView& data) {
  if (!balanced_) {
    weights_ = Tensor::from(numbers_.empty() ? std::vector{1.0} : numbers_).to(graft::DType::f32);
    sides_ = {.yes = weights_, .no = ones_like(weights_)};
    return;
  }
  if (!data.has("class_counts")) {
    throw InputError(key_, " is `balanced`, but data.train does not count its classes; list a weight for ",
                     "each class instead.");
  }
  // scikit-learn's n / (classes · count), over the classes that occur.
  const Tensor counts = Tensor::from(data.integers("class_counts")).to(graft::DType::f32);
  weights_ = (counts.sum() / ((counts > 0).sum() * counts)).masked_fill(counts == 0, 1);
  const Tensor shares = counts / data.integer("size");
  const Tensor never_varies = (shares <= 0) | (shares >= 1);
  sides_ = {.yes = (0.5 / shares).masked_fill(never_varies, 1),
            .no = (0.5 / (1 - shares)).masked_fill(never_varies, 1)};
}

Tensor ClassWeights::of_classes(int64_t classes) const { return fitted(weights_, classes); }

SideWeights ClassWeights::of_sides(int64_t classes) const {
  // One logit tells two classes apart.
  if (classes == 1 && weights_.size(0) == 2)
    return {.yes = weights_.slice(0, 1), .no = weights_.slice(0, 0, 1)};
  if (!balanced_ && weights_.size(0) == 1) return sides_;
  return {.yes = fitted(sides_.yes, classes), .no = fitted(sides_.no, classes)};
}

Tensor ClassWeights::fitted(const Tensor& weights, int64_t classes) const {
  const int64_t count = weights.size(0);
  if (count == classes) return weights;
  if (balanced_ && count < classes) return weights.pad({0, classes - count}, "constant", 1);
  throw InputError(key_, " has ", count, " entries, but needs one for each of the ", classes, " classes.");
}

}  // namespace losses
