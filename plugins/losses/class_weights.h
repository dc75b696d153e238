// How much each class counts in a loss: as the config lists it, or by how rare the class is.
#pragma once

#include <graft/graft.hpp>

namespace losses {

/// Factors for the two answers to "does this class apply?", each [classes or 1].
struct SideWeights {
  graft::Tensor yes;
  graft::Tensor no;
};

class ClassWeights {
 public:
  /// Reads the option `key`, which is `balanced` or a list of numbers.
  ClassWeights(const graft::Options& options, const char* key, const char* help);

  void build(const graft::MapView& data);

  bool are_given() const { return balanced_ || !numbers_.empty(); }
  /// [classes], for a softmax.
  graft::Tensor of_classes(int64_t classes) const;
  /// For a sigmoid of each class.
  SideWeights of_sides(int64_t classes) const;

 private:
  /// Listed weights must fit; the data may have fewer classes than the model, and the others get 1.
  graft::Tensor fitted(const graft::Tensor& weights, int64_t classes) const;

  std::string key_;
  bool balanced_ = false;
  std::vector<double> numbers_;
  graft::Tensor weights_;
  SideWeights sides_;
};

}  // namespace losses
