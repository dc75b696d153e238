#include "embed/fields.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>

#include "data/field_shapes.h"
#include "embed/dlpack.h"
#include "runtime/modes.h"
#include "runtime/transfer.h"

namespace graft::core {
namespace {

using Shapes = std::map<std::string, Shape>;

/// One sample's, by field. A field whose last axis varies comes with its lengths.
Shapes shapes_in(const Json& description) {
  Shapes shapes;
  for (const auto& [field, shape] : field_shapes(description)) {
    shapes[field] = shape;
    if (!shape.empty() && shape.back() == -1) shapes[field + "_length"] = {};
  }
  return shapes;
}

std::vector<std::string> names_in(const Shapes& shapes) {
  std::vector<std::string> names;
  for (const auto& [name, shape] : shapes) names.push_back(name);
  return names;
}

bool fits_shape(const Tensor& batch, const Shape& sample) {
  return std::ranges::equal(batch.sizes().slice(1), sample,
                            [](int64_t given, int64_t wanted) { return given == wanted || wanted == -1; });
}

std::string misfit_text(const std::string& name, const Tensor& batch, const Shape& sample) {
  return str("the field '", name, "' is ", summary(batch), ", but a sample of the model's data is ",
             shape_text(sample));
}

/// The field that a tensor without a name stands for.
std::string only_input(const Shapes& shapes) {
  std::vector<std::string> names = names_in(shapes);
  if (shapes.contains("image")) return "image";
  std::erase_if(names, [](const std::string& name) {
    return name == "label" || name == "target" || name.ends_with("_length");
  });
  if (names.size() != 1) {
    throw InputError("the tensor needs a name, since the model's data has the fields ",
                     join(names_in(shapes)));
  }
  return names.front();
}

/// By name, in the types that models take. `may_be_unnamed` allows a lone field to have none.
NamedTensors read_fields(Fields fields, const Shapes& shapes, bool may_be_unnamed) {
  NamedTensors tensors;
  for (const graft_field& field : fields) {
    if (field.name == nullptr && (!may_be_unnamed || fields.size() > 1))
      throw InputError("a field has no name; the model's data has the fields ", join(names_in(shapes)));
    const std::string name = field.name == nullptr ? only_input(shapes) : field.name;
    if (field.tensor == nullptr) throw InputError("the field '", name, "' has no tensor");
    Tensor tensor = from_dlpack(*field.tensor, str("the field '", name, "'"));
    if (tensor.scalar_type() == at::kDouble) tensor = tensor.to(at::kFloat);
    if (name == "label" && at::isIntegralType(tensor.scalar_type(), /*includeBool=*/false))
      tensor = tensor.to(at::kLong);
    if (!tensors.emplace(name, tensor).second) throw InputError("the field '", name, "' is given twice");
  }
  return tensors;
}

int64_t rows_of(const NamedTensors& tensors) {
  const auto& [first_name, first] = *tensors.begin();
  for (const auto& [name, tensor] : tensors) {
    if (tensor.size(0) != first.size(0)) {
      throw InputError("the field '", name, "' is ", summary(tensor), " and '", first_name, "' is ",
                       summary(first), ", but all must start with the number of samples");
    }
  }
  return first.size(0);
}

void require_known_names(const NamedTensors& tensors, const Shapes& shapes) {
  for (const auto& [name, tensor] : tensors) {
    if (shapes.contains(name)) continue;
    throw InputError("the model's data has no field '", name, "'.", did_you_mean(name, names_in(shapes)),
                     " It has: ", join(names_in(shapes)), '.');
  }
}

void require_integers(const std::string& name, const Tensor& values, int64_t least, int64_t most) {
  if (!at::isIntegralType(values.scalar_type(), /*includeBool=*/false))
    throw InputError("the field '", name, "' is ", summary(values), ", but it must have integers");
  for (const int64_t value : {values.min().item<int64_t>(), values.max().item<int64_t>()}) {
    if (value < least || value > most) {
      throw InputError("the field '", name, "' has ", value, ", but it can be ",
                       value < least ? "no less than " : "no more than ", value < least ? least : most);
    }
  }
}

/// Rows whose lengths are not given have no padding.
void add_lengths(NamedTensors& tensors, const Shapes& shapes) {
  for (const auto& [name, shape] : shapes) {
    if (shape.empty() || shape.back() != -1 || !tensors.contains(name)) continue;
    const Tensor& tensor = tensors.at(name);
    Tensor& lengths = tensors[name + "_length"];
    if (lengths.defined()) require_integers(name + "_length", lengths, 0, tensor.size(-1));
    lengths =
        lengths.defined() ? lengths.to(at::kLong) : at::full({tensor.size(0)}, tensor.size(-1), at::kLong);
  }
}

/// Whether the loader would still have to resize and normalise the field "image".
bool has_raw_pictures(const NamedTensors& tensors, const Json& description) {
  const auto images = tensors.find("image");
  if (images == tensors.end() || !description.contains("mean") || images->second.is_floating_point())
    return false;
  if (images->second.scalar_type() == at::kByte) return true;
  throw InputError("the field 'image' is ", summary(images->second),
                   ", but pictures are uint8, or floats that are normalised already");
}

/// Gives each the preprocessing of the run, as a file of it would get.
NamedTensors prepared_pictures(const Tensor& given, Experiment& experiment) {
  const Tensor pictures = (given.dim() == 3 ? given.unsqueeze(3) : given).cpu();
  if (pictures.dim() != 4 || (pictures.size(3) != 1 && pictures.size(3) != 3) ||
      (given.dim() == 3 && given.size(2) == 3)) {
    throw InputError(
        "the field 'image' is ", summary(given),
        ", but 8-bit pictures must be [N, H, W, 3], [N, H, W, 1] or [N, H, W], also when N is 1");
  }
  const Json description = untransformed(experiment.data_description());
  std::map<std::string, std::vector<Tensor>> rows;
  for (int64_t row = 0; row < pictures.size(0); ++row) {
    const Image picture({pictures.size(2), pictures.size(1)}, pictures.size(3));
    to_tensor(picture.pixels).copy_(pictures[row]);
    for (const auto& [name, one] :
         prepare_picture(picture, experiment.data.for_inference(), *experiment.active.transforms.val,
                         description, experiment.input.fit))
      rows[name].push_back(to_tensor(one));
  }
  NamedTensors tensors;
  for (const auto& [name, parts] : rows) tensors[name] = at::cat(parts);
  return tensors;
}

}  // namespace

std::vector<Batch> training_batches(Fields fields, Experiment& experiment) {
  const Json& description = experiment.data.train().sample_description();
  const Shapes shapes = shapes_in(description);
  NamedTensors tensors = read_fields(fields, shapes, /*may_be_unnamed=*/false);
  require_known_names(tensors, shapes);
  if (has_raw_pictures(tensors, description)) {
    throw InputError("the field 'image' is uint8, but a step takes floats: (pixel / 255 - ",
                     description["mean"], ") / ", description["std"]);
  }
  add_lengths(tensors, shapes);
  for (const auto& [name, shape] : shapes) {
    if (!tensors.contains(name))
      throw InputError("the batch lacks the field '", name, "'; it needs ", join(names_in(shapes)));
    if (!fits_shape(tensors[name], shape)) throw InputError(misfit_text(name, tensors[name], shape));
  }
  // A negative one may be a loss's ignore_index.
  if (description.contains("classes") && shapes.contains("label") && shapes.at("label").empty())
    require_integers("label", tensors["label"], INT64_MIN, std::ssize(description["classes"]) - 1);
  const int64_t size = experiment.settings().train.batch_size;
  const int64_t count = experiment.structure().batches_per_step();
  if (rows_of(tensors) != size * count) {
    throw InputError("the batch has ", rows_of(tensors), " samples, but train.batch_size is ", size,
                     count > 1 ? str(", and a step of this model takes ", count, " batches") : "");
  }

  const ArrayAllocator allocate = batch_allocator();
  std::vector<Batch> batches;
  for (int64_t first = 0; first < size * count; first += size) {
    Batch& batch = batches.emplace_back(Batch{.size = size});
    for (const auto& [name, tensor] : tensors) {
      const Tensor part = tensor.narrow(0, first, size);
      const auto dtype = static_cast<DType>(dtype_code(part.scalar_type()));
      const Shape shape = part.sizes().vec();
      to_tensor(batch.fields[name] = allocate ? allocate(dtype, shape) : Array(dtype, shape)).copy_(part);
    }
  }
  return batches;
}

ModelInput model_input(Fields fields, Experiment& experiment, bool takes_any_name) {
  const Json& description = experiment.data_description();
  const Shapes shapes = shapes_in(description);
  ModelInput input{.tensors = read_fields(fields, shapes, /*may_be_unnamed=*/true)};
  if (!takes_any_name) require_known_names(input.tensors, shapes);
  input.rows = rows_of(input.tensors);
  for (const auto& [name, tensor] : input.tensors) {
    if (!tensor.is_cpu()) input.origin = tensor.device();
  }
  if (has_raw_pictures(input.tensors, description)) {
    for (auto& [name, tensor] : prepared_pictures(input.tensors["image"], experiment))
      input.tensors[name] = std::move(tensor);
  }
  experiment.active.transforms.val->open_without_data(description);
  add_lengths(input.tensors, shapes);

  for (auto& [name, tensor] : input.tensors) {
    // A model may well take other sizes than it was trained on, but not other axes.
    if (const auto known = shapes.find(name); known != shapes.end() && !fits_shape(tensor, known->second)) {
      const std::string misfit = misfit_text(name, tensor, known->second);
      if (tensor.dim() != std::ssize(known->second) + 1)
        throw InputError(misfit, "; the first axis counts the samples");
      input.differences += "; " + misfit;
    }
    tensor = tensor.to(run_device()).contiguous();
  }
  return input;
}

}  // namespace graft::core
