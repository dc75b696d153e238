// Writing a class for each pixel as a PNG file that holds those very numbers.
#pragma once

#include "image/image.h"

namespace graft::core {

/// The classes are the indices of a palette, so that a viewer shows each in a colour of its own.
std::string encode_mask(std::span<const uint8_t> classes, Size size);
/// The classes are 16-bit grey values.
std::string encode_mask(std::span<const uint16_t> classes, Size size);

}  // namespace graft::core
