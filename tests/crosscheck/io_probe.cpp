// Lets tests/crosscheck/formats.py call the format layer. Images come back as a safetensors file.
#include <iostream>

#include "base/error.h"
#include "base/system.h"
#include "image/resample.h"
#include "weights/safetensors.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using Arguments = std::vector<std::string>;

Image load_image(const std::string& path) { return decode_image(read_file(path), path); }

/// IN OUT, then any number of LEFT TOP WIDTH HEIGHT TO_WIDTH TO_HEIGHT FILTER.
void decode_and_resize(const Arguments& words) {
  const Image image = load_image(words.at(0));
  Arrays results{{"decoded", image.pixels}};
  for (size_t i = 2; i + 7 <= words.size(); i += 7) {
    const Region region{std::stod(words[i]), std::stod(words[i + 1]), std::stod(words[i + 2]),
                        std::stod(words[i + 3])};
    const Size size{std::stol(words[i + 4]), std::stol(words[i + 5])};
    results[std::to_string(i / 7)] =
        resize(image, region, size, static_cast<Filter>(std::stoi(words[i + 6]))).pixels;
  }
  write_safetensors(words.at(1), results);
}

/// IN OUT: writes the model's tensors as a torch file, and prints where they were.
void convert(const Arguments& words) {
  const Weights weights = read_weights(words.at(0));
  write_torch_file(words.at(1), weights.tensors);
  std::cout << weights.under << '\n';
}

/// Any number of IN LEFT TOP WIDTH HEIGHT: prints the seconds to decode and resize all to 224 px.
void time_crops(const Arguments& words) {
  const Stopwatch watch;
  for (size_t i = 0; i + 5 <= words.size(); i += 5) {
    const Region region{std::stod(words[i + 1]), std::stod(words[i + 2]), std::stod(words[i + 3]),
                        std::stod(words[i + 4])};
    resize(load_image(words[i]), region, {224, 224}, Filter::bilinear);
  }
  std::cout << watch.seconds() << '\n';
}

}  // namespace
}  // namespace graft::core

int main(int count, char** words) try {
  using namespace graft::core;
  const std::map<std::string, void (*)(const Arguments&)> commands{
      {"image", decode_and_resize}, {"convert", convert}, {"time", time_crops}};
  if (count < 2 || !commands.contains(words[1])) {
    throw InputError("usage: io_probe image|convert|time ARGS...");
  }
  commands.at(words[1])({words + 2, words + count});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
