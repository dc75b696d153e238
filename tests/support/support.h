// What all tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "base/error.h"
#include "base/file.h"
#include "base/scratch.h"
#include "tensor/array.h"

namespace graft::core {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

fs::path source_dir();
fs::path build_dir();
/// Reference data that lies beside the checkout, if it does. A test that needs it skips without it.
fs::path shared_dir();

class Scratch : public ScratchFolder {
 public:
  Scratch() : ScratchFolder("test") {}

  fs::path operator/(const fs::path& name) const { return path() / name; }
  /// Writes a file, with the folders that lead to it, and returns its path.
  fs::path write(const fs::path& name, std::string_view content) const;
};

/// The message of the InputError that `action` throws, or a note that it throws none.
std::string input_error(const std::function<void()>& action);

/// A float32 array.
Array floats(Shape shape, const std::vector<float>& values);

/// The elements of an array of type T.
template <class T = float>
std::vector<T> values_of(const Array& array) {
  return {array.as<T>().begin(), array.as<T>().end()};
}

/// Whether type, shape and bytes agree.
bool identical(const Array& a, const Array& b);

/// ‖got − expected‖ / ‖expected‖ of two float32 arrays of one shape, in float64.
double relative_error(const Array& got, const Array& expected);

}  // namespace graft::core
