// graft's side of bench/loader.py: lists an image folder, and loads training batches from it.
//
//   bench-loader FOLDER BATCHES WORKERS [TRANSFORM...]
#include "data/loader/loader.h"

#include <iostream>

#include "base/error.h"
#include "base/system.h"
#include "common/program.h"
#include "runtime/device.h"

namespace graft::core {
namespace {

Json measure(const std::string& folder, int64_t count, int64_t workers,
             const std::vector<std::string>& transforms) {
  constexpr int64_t batch_size = 32;
  set_up_device({.device = "cpu", .precision = "fp32"}, {});
  const Json train = {{"source", "image_folder"}, {"path", folder}, {"size", 224},
                      {"crop", "random_resized"}, {"flip", true},   {"transforms", transforms}};
  Config config(tree_of({{"train", train}}, "bench-loader"));
  Registry registry(plugin_search_path({}));
  const auto find = [&](const std::string& kind, const std::string& /*key*/, const std::string& use) {
    return registry.load(kind, use);
  };
  Dataset data(config.root()["train"], registry);
  data.use_transforms(DataTransforms(config.root(), find).train);
  Stopwatch watch;
  data.open();
  Json result = {{"files", data.size()}, {"listing_seconds", watch.lap()}, {"peak_mb", peak_memory() >> 20}};
  if (count == 0) return result;

  const DataOrder order{Key(0), data.size(), batch_size, true};
  Prefetcher batches(
      [&](int64_t number) { return training_batch(data, order, order.advance({}, number), {0, batch_size}); },
      count, workers, 2 * workers);
  for (int64_t number = 0; number < count; ++number) batches.next();
  result["images_per_second"] = static_cast<double>(count * batch_size) / watch.seconds();
  return result;
}

}  // namespace
}  // namespace graft::core

int main(int argc, char** argv) {
  using namespace graft::core;
  try {
    locate_installation();
    if (argc < 4) throw InputError("usage: bench-loader FOLDER BATCHES WORKERS [TRANSFORM...]");
    std::cout << to_text(measure(argv[1], std::stoi(argv[2]), std::stoi(argv[3]), {argv + 4, argv + argc}))
              << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
