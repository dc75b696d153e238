// The sample files of the format tests, and random arrays.
#pragma once

#include <nlohmann/json.hpp>
#include <zlib.h>

#include <cmath>
#include <numbers>

#include "base/bytes.h"
#include "base/random.h"
#include "support/support.h"

namespace graft::core {

inline fs::path input(const fs::path& name) { return source_dir() / "tests/inputs" / name; }

/// The right reading of each file in a folder of inputs, or "error".
inline nlohmann::json expected_in(const std::string& folder) {
  return nlohmann::json::parse(read_file(input("expected.json"))).at(folder);
}

inline std::string bytes_of(const Array& array) { return {array.as<char>().data(), array.bytes()}; }

inline Array noise(Random& random, DType dtype, Shape shape) {
  Array array(dtype, std::move(shape));
  for (uint8_t& byte : array.as<uint8_t>()) byte = static_cast<uint8_t>(random.bits());
  return array;
}

/// Of up to three axes, which may be empty.
inline Shape random_shape(Random& random) {
  Shape shape(random.below(4));
  for (int64_t& length : shape) length = random.below(5);
  return shape;
}

inline std::vector<float> tone(double hertz, double rate, size_t length) {
  std::vector<float> samples(length);
  for (size_t i = 0; i < length; ++i) {
    samples[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * static_cast<double>(i) / rate));
  }
  return samples;
}

inline std::string little(uint64_t value, size_t width) {
  std::string bytes;
  append_number(bytes, value, width);
  return bytes;
}

inline std::string big(uint64_t value, size_t width) {
  const std::string bytes = little(value, width);
  return {bytes.rbegin(), bytes.rend()};
}

inline std::string gzipped(const std::string& content) {
  const Scratch scratch;
  gzFile out = gzopen((scratch / "packed").c_str(), "wb");
  gzfwrite(content.data(), 1, content.size(), out);
  gzclose(out);
  return read_file(scratch / "packed");
}

/// A .npy file, from the texts of its header.
inline std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                       const std::string& fortran = "False", int version = 1) {
  const std::string header =
      str("{'descr': ", type, ", 'fortran_order': ", fortran, ", 'shape': (", shape, "), }  \n");
  return "\x93NUMPY" + little(version, 2) + little(header.size(), version == 1 ? 2 : 4) + header + data;
}

}  // namespace graft::core
