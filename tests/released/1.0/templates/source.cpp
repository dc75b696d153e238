#include <graft/graft.hpp>

using namespace graft;

namespace {

struct Stripes {
  int64_t count;

  explicit Stripes(const Options& options)
      : count(options.integer("count", 256, Range::at_least(1), "How many there are.")) {}

  // Finds the data, and describes it.
  void open(const Map& data) const {
    data.set("size", count);
    data.set("classes", std::vector<std::string>{"broad", "wide", "narrow", "fine"});
  }

  // Loader threads call it at the same time, so an item depends only on `index` and on `seed`, which is for
  // augmentation.
  static void get(int64_t index, uint64_t seed, const Map& item) {
    const double frequency = 0.5 * static_cast<double>(1 + (index % 4));
    const double phase = static_cast<double>(seed % 628) / 100;
    item.set("image", sin(arange(32) * frequency + phase).expand({3, 32, 32}));
    item.set("label", full({}, index % 4, DType::i64));
  }
};

}  // namespace

GRAFT_SOURCE(my_plugin, Stripes, "Pictures of stripes, in four widths.");
