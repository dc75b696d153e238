#include "pretrained.h"

namespace perceptual {
namespace {

graft::Map read(const graft::Builder& builder, const WeightsOption& option) {
  try {
    return option.path.empty() ? builder.read_fetched(option.entry, option.file)
                               : builder.read_weights(option.path);
  } catch (const graft::Error& error) {
    if (error.code() != GRAFT_ERROR_INPUT) throw;
    if (option.path.empty()) {
      throw graft::InputError("it needs ", option.what, ", but ", error.what(),
                              ", or name a file of your own with the term's `", option.key, "`.");
    }
    throw graft::InputError(error.what(), "\nThe term's `", option.key, "` must name ", option.what,
                            "; or leave it out, and run `graft fetch ", option.entry, "`.");
  }
}

}  // namespace

Pretrained::Pretrained(const graft::Builder& builder, const WeightsOption& option)
    : tensors_(read(builder, option)),
      complaint_(graft::str("the term's `", option.key, "` must name ", option.what, ", but ",
                            option.path.empty() ? option.file : option.path)) {}

graft::Tensor Pretrained::take(const std::string& name, const graft::Shape& shape) const {
  if (!has(name)) throw graft::InputError(complaint_, " has no tensor '", name, "'.");
  const graft::Tensor tensor = tensors_[name].to(graft::DType::f32);
  if (tensor.shape() != shape) {
    throw graft::InputError(complaint_, " has '", name, "' as ", graft::to_string(tensor.shape()), ", not ",
                            graft::to_string(shape), ".");
  }
  if (!std::isfinite(tensor.sum().item()))
    throw graft::InputError(complaint_, " has NaN or infinity in '", name, "'.");
  return tensor.to(graft::Device::run);
}

}  // namespace perceptual
