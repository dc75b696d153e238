#include "model/bound_graph.h"

#include "graph/guards.h"
#include "graph/passes.h"
#include "graph/regions.h"

namespace exported {
namespace {

std::string allowed_text(const Extent& extent) {
  if (extent.least == extent.most) return std::to_string(extent.least);
  return extent.most == Extent::unbounded ? str("at least ", extent.least)
                                          : str(std::max<int64_t>(extent.least, 1), " to ", extent.most);
}

std::string batch_text(const Shape& shape) {
  std::string text = "[N";
  for (size_t axis = 1; axis < shape.size(); ++axis) text += shape[axis] < 0 ? ", *" : str(", ", shape[axis]);
  return text + ']';
}

}  // namespace

std::vector<ValueId> BoundGraph::given_values(const Graph& graph) {
  std::vector<ValueId> values = graph.inputs;
  for (const State& state : graph.state) values.push_back(state.value);
  return values;
}

BoundGraph::BoundGraph(const Graph& graph, const Weights& weights, const Archive& archive, Options options)
    : options_(std::move(options)),
      program_(options_.training ? with_regions(graph) : graph, given_values(graph)),
      guards_(graph.guards) {
  const Writes writes(graph);
  for (const State& state : graph.state) {
    const Weight* weight = weights.find(state.name);
    const Tensor tensor =
        weight != nullptr ? weight->live : archive.constant(state.name).to(graft::Device::run);
    const DType dtype = graph.values[state.value].dtype;
    state_.push_back({tensor, tensor.dtype() == dtype ? std::nullopt : std::optional(dtype),
                      writes.ever(state.value), state.kind != State::Kind::parameter});
  }
  for (const ValueId input : graph.inputs) {
    const Value& value = inputs_.emplace_back(graph.values[input]);
    input_is_written_.push_back(writes.ever(input));
    if (value.shape.empty())
      throw InputError("its input '", value.name, "' is a scalar, but each input needs a batch axis");
    if (value.dtype == no_dtype)
      throw InputError("its input '", value.name, "' has an element type that graft lacks");
    batch_sizes_.least = std::max(batch_sizes_.least, value.shape[0].least);
    batch_sizes_.most = std::min(batch_sizes_.most, value.shape[0].most);
  }
  if (batch_sizes_.most < std::max<int64_t>(batch_sizes_.least, 1))
    throw InputError("its inputs differ in their first axis, which for each must count the samples");
}

void BoundGraph::check_shapes(const std::vector<Shape>& shapes) const {
  std::map<std::string_view, int64_t> lengths;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Shape& shape = shapes.at(i);
    const std::vector<Extent>& wanted = inputs_[i].shape;
    const auto refuse = [&](const std::string& detail) {
      throw InputError(options_.labels[i], " has the shape ", batch_text(shape), ", but the graph's input '",
                       inputs_[i].name, "' was exported for ", to_string(wanted), detail,
                       ". Change the data or model.inputs, or export the model for this shape");
    };
    if (shape.size() != wanted.size()) refuse("");
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      const Extent& extent = wanted[axis];
      if (shape[axis] < 0) continue;
      if (!extent.allows(shape[axis]))
        refuse(extent.symbol.empty() ? "" : str(", with ", allowed_text(extent), " on axis ", axis));
      if (!extent.symbol.empty() &&
          lengths.try_emplace(extent.symbol, shape[axis]).first->second != shape[axis])
        refuse(str(", with axis ", axis, " as long as an earlier one, which is ", lengths[extent.symbol]));
    }
  }
}

void BoundGraph::check_guards(const std::vector<Tensor>& batch) const {
  std::map<std::string, Shape> shapes;
  for (size_t i = 0; i < batch.size(); ++i) shapes[inputs_[i].name] = batch[i].shape();
  if (shapes == guarded_shapes_) return;
  for (const std::string& guard : guards_) {
    if (!guard_fails(guard, shapes)) continue;
    std::vector<std::string> given;
    given.reserve(shapes.size());
    for (const auto& [name, shape] : shapes) given.push_back(str(name, ' ', graft::to_string(shape)));
    throw InputError("the graph was exported for inputs with ", guard.substr(0, 300), ", but it is given ",
                     listed(given),
                     ". Change the data's or the batch's size, or export it with such inputs.");
  }
  guarded_shapes_ = std::move(shapes);
}

std::vector<Tensor> BoundGraph::run(const std::vector<Tensor>& batch) const {
  if (!guards_.empty()) check_guards(batch);
  std::vector<Tensor> given;
  given.reserve(batch.size() + state_.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    const Tensor input = batch[i].dtype() == inputs_[i].dtype ? batch[i] : batch[i].to(inputs_[i].dtype);
    given.push_back(input_is_written_[i] ? input.clone() : input);
  }
  for (const auto& [tensor, cast, is_written, is_buffer] : state_) {
    if (cast) {
      given.push_back(tensor.to(*cast));
    } else {
      given.push_back(is_written && !options_.training ? tensor.clone() : tensor);
    }
  }
  std::vector<Tensor> outputs = program_.run(std::move(given));
  // A module that stores an activation in a buffer would chain each step's autograd graph to the last.
  static const graft::Op detach("aten::detach_");
  for (const Binding& binding : state_) {
    if (binding.is_buffer && binding.is_written && binding.tensor.requires_grad())
      detach.run({binding.tensor});
  }
  return outputs;
}

std::vector<Tensor> BoundGraph::run_in_pieces(const std::vector<Tensor>& batch) const {
  const int64_t total = batch[0].size(0);
  std::vector<std::vector<Tensor>> pieces;
  for (int64_t first = 0, count = 0; first < total; first += count) {
    // A short piece is filled up with copies. Only copies of a single sample leave a mean as it is.
    count = std::min(total - first, batch_sizes_.most);
    if (options_.gives_means && count < batch_sizes_.least) count = 1;
    const Tensor rows = (graft::arange(std::max(count, batch_sizes_.least)) % count) + first;
    std::vector<Tensor> piece;
    piece.reserve(batch.size());
    for (const Tensor& input : batch) piece.push_back(input.index_select(0, rows));
    const std::vector<Tensor> outputs = run(piece);
    pieces.resize(outputs.size());
    const double share = static_cast<double>(count) / static_cast<double>(total);
    for (size_t i = 0; i < outputs.size(); ++i) {
      pieces[i].push_back(options_.gives_means ? outputs[i].to(DType::f32).flatten() * share
                                               : outputs[i].narrow(0, 0, count));
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(pieces.size());
  for (const std::vector<Tensor>& parts : pieces)
    outputs.push_back(options_.gives_means ? graft::cat(parts).sum() : graft::cat(parts));
  return outputs;
}

std::vector<Tensor> BoundGraph::operator()(const std::vector<Tensor>& batch) const {
  if (batch.size() != inputs_.size())
    throw graft::Error(str("the graph takes ", inputs_.size(), " tensors, not ", batch.size()));
  std::vector<Shape> shapes;
  shapes.reserve(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    shapes.push_back(batch[i].shape());
    if (is_floating(batch[i].dtype()) && !is_floating(inputs_[i].dtype) && inputs_[i].dtype < DType::c64) {
      throw InputError(options_.labels[i], " holds real numbers, but the graph's input '", inputs_[i].name,
                       "' takes integers. Check the order of model.inputs.");
    }
  }
  check_shapes(shapes);
  const int64_t size = shapes[0][0];
  if (batch_sizes_.allows(size)) return run(batch);
  if (!options_.training) return run_in_pieces(batch);
  throw InputError(
      "the graph was exported for batches of ", allowed_text(batch_sizes_), ", but this one has ", size,
      " samples. Set train.batch_size or train.micro_batch_size so that each rank's passes fit, or export it "
      "with a dynamic batch axis.");
}

}  // namespace exported
