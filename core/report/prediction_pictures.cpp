#include "report/prediction_pictures.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "image/encode_mask.h"
#include "report/artefacts.h"

namespace graft::core {
namespace {

MaskFrame own_frame(const Shape& shape) {
  MaskFrame frame{std::vector<int64_t>(static_cast<size_t>(shape[0])),
                  std::vector<int64_t>(static_cast<size_t>(shape[1]))};
  std::iota(frame.rows.begin(), frame.rows.end(), 0);
  std::iota(frame.columns.begin(), frame.columns.end(), 0);
  return frame;
}

template <class Pixel>
std::string framed_mask(const Array& mask, const MaskFrame& frame) {
  constexpr Pixel unseen = std::numeric_limits<Pixel>::max();
  std::vector<Pixel> pixels(frame.rows.size() * frame.columns.size(), unseen);
  for (Pixel* out = pixels.data(); const int64_t y : frame.rows) {
    if (y >= 0) {
      const int64_t* classes = mask.as<int64_t>().data() + (y * mask.shape()[1]);
      std::ranges::transform(frame.columns, out,
                             [&](int64_t x) { return x < 0 ? unseen : static_cast<Pixel>(classes[x]); });
    }
    out += frame.columns.size();
  }
  return encode_mask(std::span<const Pixel>(pixels), {std::ssize(frame.columns), std::ssize(frame.rows)});
}

}  // namespace

std::string mask_png(const Array& mask, const MaskFrame* frame, size_t classes) {
  const auto [least, most] = std::ranges::minmax(mask.as<int64_t>());
  if (least < 0 || most >= UINT16_MAX) {
    throw InputError("a mask has the class ", least < 0 ? least : most,
                     ", which a PNG file cannot hold; let --out end in .safetensors");
  }
  const MaskFrame& used = frame != nullptr ? *frame : own_frame(mask.shape());
  return most < UINT8_MAX && classes <= UINT8_MAX ? framed_mask<uint8_t>(mask, used)
                                                  : framed_mask<uint16_t>(mask, used);
}

std::string picture_png(const Array& picture) {
  Shape shape = picture.shape();
  shape.insert(shape.begin(), 1);
  // It only borrows the memory.
  return encode_png(
      make_grid({DType::f32, shape, std::shared_ptr<void>(std::shared_ptr<void>(), picture.data())}));
}

}  // namespace graft::core
