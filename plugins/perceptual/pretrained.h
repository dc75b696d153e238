// A file of pretrained weights.
#pragma once

#include <graft/graft.hpp>

namespace perceptual {

/// A term's option that names a weights file, and the catalogued file that serves without it.
struct WeightsOption {
  const char* key;
  const char* what;   ///< For messages.
  const char* entry;  ///< In the catalogue.
  const char* file;   ///< Within that entry.
  std::string path;   ///< The option's value.
};

class Pretrained {
 public:
  /// Weights that are not there are an InputError that says how to get them.
  Pretrained(const graft::Builder& builder, const WeightsOption& option);

  bool has(const std::string& name) const { return tensors_.has(name); }
  /// The tensor as float32 on the run's device. It must be there, finite and of this shape.
  graft::Tensor take(const std::string& name, const graft::Shape& shape) const;

 private:
  graft::Map tensors_;
  std::string complaint_;
};

}  // namespace perceptual
