#include <graft/torch.hpp>

namespace {

// Ordinary LibTorch code.
torch::Tensor stripes(double frequency, double phase) {
  return torch::sin(torch::arange(32) * frequency + phase).expand({3, 32, 32});
}

// What makes it a plugin.
struct Stripes {
  int64_t count;

  explicit Stripes(const graft::Options& options)
      : count(options.integer("count", 256, graft::Range::at_least(1), "How many there are.")) {}

  void open(const graft::Map& data) const {
    data.set("size", count);
    data.set("classes", std::vector<std::string>{"broad", "wide", "narrow", "fine"});
  }

  // Loader threads call it at the same time, so an item depends only on `index` and on `seed`, which is for
  // augmentation.
  static void get(int64_t index, uint64_t seed, const graft::Map& item) {
    item.set("image", graft::from_torch(stripes(0.5 * static_cast<double>(1 + (index % 4)),
                                                static_cast<double>(seed % 628) / 100)));
    item.set("label", graft::from_torch(torch::full({}, index % 4, torch::kLong)));
  }
};

}  // namespace

GRAFT_SOURCE(my_plugin, Stripes, "Pictures of stripes, in four widths.");
