#include "batch_picture.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <numbers>

#include "experiment/calls.h"
#include "report/artefacts.h"

namespace graft::core {
namespace {

/// Mixup makes its choices once for a batch. So that several of them show, each `size` samples are
/// transformed as a batch of their own, in a step of their own.
NamedTensors transformed_in_parts(const Experiment& experiment, const Batch& batch, int64_t size) {
  NamedTensors whole = to_tensors(batch.fields);
  const TransformChain& transforms = *experiment.active.transforms.train;
  if (!transforms.changes_batches()) return whole;
  std::map<std::string, std::vector<Tensor>> parts;
  for (int64_t first = 0, step = 1; first < batch.size; first += size, ++step) {
    Call call = make_call(experiment, step);
    call.training = 1;
    call.batch_size = std::min(size, batch.size - first);
    call.draws = Key(experiment.settings().seed) / "inspect" / step;
    Map part = slice_batch(whole, {first, call.batch_size});
    transforms.apply(call, part);
    for (const auto& [name, tensor] : to_tensors(part)) parts[name].push_back(tensor);
  }
  for (const auto& [name, tensors] : parts) whole[name] = at::cat(tensors);
  return whole;
}

/// With the least finite value at 0, and the greatest at 1.
Tensor at_full_range(const Tensor& values) {
  const Tensor finite = values.to(at::kFloat).nan_to_num(0, 0, 0);
  return finite.sub(finite.min()).div(finite.max().sub(finite.min()).clamp_min(1e-9));
}

Tensor as_pixels(const Tensor& images, const Json& description) {
  if (!description.contains("mean")) return at_full_range(images);
  const auto column = [&](const char* key) {
    return at::tensor(description[key].get<std::vector<float>>()).view({-1, 1, 1});
  };
  return images.to(at::kFloat).mul(column("std")).add(column("mean"));
}

/// Three channels: the first three, or the first one three times.
Tensor as_rgb(const Tensor& planes) {
  return planes.size(1) >= 3 ? planes.narrow(1, 0, 3) : planes.narrow(1, 0, 1).expand({-1, 3, -1, -1});
}

/// A field that lies on pictures of this size, as [N, C, height, width].
Tensor over_pictures(Tensor field, Size size) {
  if (field.dim() == 4 && field.size(2) * size.width != field.size(3) * size.height)
    field = field.permute({0, 3, 1, 2});
  const auto nearest = [](int64_t from, int64_t to) { return at::arange(to).mul(from).div(to, "floor"); };
  return field.reshape({field.size(0), -1, field.size(-2), field.size(-1)})
      .index_select(2, nearest(field.size(-2), size.height))
      .index_select(3, nearest(field.size(-1), size.width));
}

/// Class numbers [N, 1, H, W] as colours over the pictures. Class 0 is dark, and those that losses ignore
/// are white; the hues of the others lie a golden angle apart.
Tensor tinted(const Tensor& pictures, const Tensor& mask) {
  const Tensor classes = mask.to(at::kLong);
  const Tensor turns = classes.sub(1).mul(std::numbers::phi).sub(at::arange(3).div(3).view({3, 1, 1}));
  const Tensor colours = turns.mul(2 * std::numbers::pi).cos().add(0.5).clamp(0, 1);
  const Tensor ignored = classes.eq(255).logical_or(classes.lt(0));
  return pictures.lerp(colours.masked_fill(classes.eq(0), 0).masked_fill(ignored, 1), 0.6);
}

/// The pictures, and beside each the fields that are to be seen with it.
Tensor picture_tiles(const NamedTensors& batch, const Json& description) {
  const Tensor& images = batch.at("image");
  const Size size{images.size(3), images.size(2)};
  const Tensor pictures = as_pixels(images, description);
  std::vector<Tensor> panels{as_rgb(pictures)};
  for (const auto& [name, field] : batch) {
    if (name == "image" || !lies_on_picture(field[0].sizes().vec(), size)) continue;
    const Tensor planes = over_pictures(field, size);
    if (planes.size(1) == 1 && !planes.is_floating_point()) {
      panels.push_back(tinted(panels[0], planes));
    } else {
      const bool is_view = planes.size(1) == 3 && images.size(1) == 3 && planes.is_floating_point();
      panels.push_back(as_rgb(is_view ? as_pixels(planes, description) : at_full_range(planes)));
    }
  }
  return panels.size() == 1 ? pictures : at::cat(panels, 3);
}

}  // namespace

std::optional<Image> draw_training_batch(Experiment& experiment) {
  const Dataset& data = experiment.data.train();
  const int64_t count = std::min({data.size(), experiment.settings().train.batch_size, int64_t{64}});
  const DataOrder order{Key(experiment.settings().seed), data.size(), count, experiment.data.loader.shuffle};
  const auto columns = static_cast<int64_t>(std::sqrt(static_cast<double>(count)));
  const NamedTensors batch = transformed_in_parts(experiment, training_batch(data, order, {}, {0, count}),
                                                  std::max<int64_t>(columns, 2));

  const auto has = [&](const char* name, int64_t rank) {
    return batch.contains(name) && batch.at(name).dim() == rank;
  };
  if (has("image", 4) && (data.description().contains("mean") || !has("mel", 3)))
    return make_grid(to_array(picture_tiles(batch, data.description())), columns);
  if (has("mel", 3)) return make_grid(to_array(at_full_range(batch.at("mel")).flip(1).unsqueeze(1)), columns);
  return std::nullopt;
}

}  // namespace graft::core
