// How long a checkpoint of 100 million parameters with Adam's two moments holds up training,
// against one memcpy of the same bytes.
//
//   bench-save FOLDER
#include <algorithm>
#include <cstring>
#include <iostream>

#include "base/system.h"
#include "train/saving/saver.h"

namespace graft::core {
namespace {

Array filled(int64_t count) {
  const Array array(DType::f32, {count});
  std::ranges::fill(array.as<float>(), 1);
  return array;
}

void measure(const fs::path& folder) {
  constexpr int64_t tensors = 200;
  constexpr int64_t elements = 500'000;
  std::map<std::string, NamedTensors> files;
  for (int64_t i = 0; i < tensors; ++i) {
    files[model_file][str("model.", i)] = to_tensor(filled(elements));
    for (const char* moment : {".exp_avg", ".exp_avg_sq"})
      files[optimizer_file][str("model.", i, moment)] = to_tensor(filled(elements));
  }
  const Array from = filled(3 * tensors * elements);
  const Array to = filled(3 * tensors * elements);

  Saver saver{CheckpointStore(folder)};
  for (int64_t step = 1; step <= 4; ++step) {
    Stopwatch watch;
    std::memcpy(to.data(), from.data(), from.bytes());
    const double copy = watch.lap();
    saver.save({.step = step}, files, {.newest = 1});
    const double held = watch.lap();
    saver.wait();
    std::cout << "save " << step << ": held up " << rounded(held, 3) << " s, " << rounded(held / copy, 3)
              << " x a memcpy of " << rounded(copy, 3) << " s; on the disk " << rounded(watch.lap(), 3)
              << " s later\n";
  }
}

}  // namespace
}  // namespace graft::core

int main(int argc, char** argv) {
  using namespace graft::core;
  try {
    if (argc != 2 || fs::exists(argv[1]))
      throw InputError("usage: bench-save FOLDER, which must not exist yet");
    measure(argv[1]);
    fs::remove_all(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
