// Pictures as the features of an exported network, by which sets of them are compared.
#pragma once

#include <graft/cpp/image.hpp>
#include <graft/graft.hpp>

namespace metrics {

using graft::Tensor;

class FeatureExtractor {
 public:
  /// The kinds of input that it takes.
  static constexpr std::array kinds{GRAFT_INPUT_SAMPLES, GRAFT_SLOT_PAIR};

  explicit FeatureExtractor(const graft::Options& options);

  /// Loads the network, and logs which it is.
  void build(const graft::Builder& builder);

  struct Features {
    Tensor generated;  ///< float32 [N, D]
    Tensor real;
  };
  Features operator()(const graft::Slot& input) const;

  /// Says what the score rests on, in a file beside the validation's others.
  void describe(const graft::Context& context, int64_t samples, int64_t features) const;

 private:
  /// Pixels [N, 1 or 3, H, W] -> [N, D]
  Tensor features_of(const Tensor& pixels) const;
  void settle_input(const graft::Shape& exported, const graft::Shape& image);

  std::string path_;
  std::string output_;
  graft::Shape size_;
  std::vector<double> mean_;
  std::vector<double> deviation_;

  graft::Map network_;
  int64_t channels_ = 0;
  graft::PixelScale of_data_;
  graft::PixelScale of_network_;
  std::string description_;
};

}  // namespace metrics
