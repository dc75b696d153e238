#include "report/artefacts.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "audio/audio.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

/// NaN becomes black.
uint8_t to_level(float value) {
  return value > 0 ? static_cast<uint8_t>(std::lround(std::min(value, 1.0F) * 255)) : 0;
}

}  // namespace

Image make_grid(const Array& images, int64_t columns) {
  const int64_t count = images.shape()[0];
  const int64_t gap = count == 1 ? 0 : 2;
  const int64_t channels = images.shape()[1];
  const int64_t height = images.shape()[2];
  const int64_t width = images.shape()[3];
  const int64_t colours = channels == 3 ? 3 : 1;
  const int64_t tile_width = width * (channels / colours);
  columns =
      std::min(count, columns > 0 ? columns : static_cast<int64_t>(std::sqrt(static_cast<double>(count))));
  const int64_t rows = (count + columns - 1) / columns;

  Image grid({(columns * (tile_width + gap)) + gap, (rows * (height + gap)) + gap}, colours);
  std::memset(grid.pixels.data(), 255, grid.pixels.bytes());
  const float* value = images.as<float>().data();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t left = gap + ((i % columns) * (tile_width + gap));
    const int64_t top = gap + ((i / columns) * (height + gap));
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t y = 0; y < height; ++y) {
        uint8_t* out = grid.row(top + y) + (colours == 3 ? (3 * left) + c : left + (c * width));
        for (int64_t x = 0; x < width; ++x) out[x * colours] = to_level(*value++);
      }
    }
  }
  return grid;
}

std::vector<ArtefactFile> write_artefact(const Artefact& artefact, const Destination& destination) {
  const auto path_with = [&](const std::string& ending) {
    return destination.folder / (artefact.label() + destination.suffix + ending);
  };
  std::vector<ArtefactFile> files;
  switch (artefact.kind) {
    case Artefact::Kind::image: {
      const Image grid = make_grid(artefact.array, artefact.columns);
      files.push_back({path_with(".png"), encode_png(grid), grid.pixels.shape()});
      break;
    }
    case Artefact::Kind::audio: {
      const Shape& shape = artefact.array.shape();
      for (int64_t i = 0; i < shape[0]; ++i) {
        files.push_back({path_with(shape[0] == 1 ? ".wav" : str('-', i, ".wav")),
                         encode_wav(artefact.array[i].as<float>(), shape[1], artefact.sample_rate)});
      }
      break;
    }
    case Artefact::Kind::text:
      files.push_back({path_with(".txt"), artefact.text});
      break;
    case Artefact::Kind::tensor:
      files.push_back({path_with(".safetensors")});
      break;
  }

  make_folder(destination.folder);
  for (const ArtefactFile& file : files) {
    if (destination.before_write) destination.before_write(file.path);
    if (artefact.kind == Artefact::Kind::tensor) {
      write_safetensors(file.path, {{artefact.name, artefact.array}});
    } else {
      write_file(file.path, file.bytes, destination.durable);
    }
  }
  return files;
}

}  // namespace graft::core
