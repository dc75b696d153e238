#include "graph/program.h"

#include "graph/arithmetic.h"
#include "graph/operators.h"

namespace exported {

using graft::host;

struct Program::Step {
  /// An argument that is filled in for each call.
  struct Variable {
    size_t position;
    const Argument* argument;
    std::vector<int64_t> integers;
    std::vector<double> reals;
    std::vector<graft_tensor*> tensors;
  };

  explicit Step(Node source) : node(std::move(source)) {
    const Schema* schema = node.kind == Node::Kind::call ? &schema_of(node) : nullptr;
    if (schema != nullptr) op = schema->op;
    if (node.kind == Node::Kind::arithmetic) arithmetic = &arithmetic_of(node);
    if (node.kind == Node::Kind::region) {
      region.emplace([body = std::make_shared<const Program>(*node.body, node.body->inputs)](
                         const graft::MapView& inputs, const graft::Map& outputs) {
        body->run_as_region(inputs, outputs);
      });
    }
    arguments.resize(schema != nullptr ? schema->parameters.size() : node.arguments.size());
    if (schema != nullptr) results.resize(std::min(node.results.size(), schema->results));
    for (size_t i = 0; const Argument& argument : node.arguments) {
      const size_t position = schema != nullptr ? schema->position(argument.name) : i++;
      if (argument.form == GRAFT_VALUE_STRING) {
        arguments.at(position) = graft::Arg(argument.text);
      } else if (argument.form == GRAFT_VALUE_DEFAULT && argument.items[0].value == no_value) {
        arguments.at(position) = argument.items[0].literal;
      } else {
        variables.push_back({position, &argument});
      }
    }
  }

  Node node;  ///< `arguments` and `variables` point into its arguments, which a move leaves in place.
  const graft_op* op = nullptr;
  const Arithmetic* arithmetic = nullptr;
  std::optional<graft::Function> region;
  std::vector<graft_value> arguments;  ///< In the order of the schema.
  std::vector<Variable> variables;
  std::vector<graft_value> results;
  std::vector<ValueId> last_uses;
  size_t skip_to = 0;  ///< For `branch` and `otherwise`: the marker that ends their side.
};

/// The values of one run, which owns their tensors, and the modes that it has entered.
class Program::Frame {
 public:
  explicit Frame(size_t count) : values_(count, none) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() {
    while (!modes_.empty()) leave_mode();
    for (ValueId value = 0; value < values_.size(); ++value) release(value);
  }

  /// Takes over the reference of a tensor. Only tensors and numbers are values.
  void store(ValueId id, const graft_value& value) {
    if (id == no_value) {
      if (value.kind == GRAFT_VALUE_TENSOR) host().tensor_release(value.as.tensor);
      return;
    }
    release(id);
    if (value.kind == GRAFT_VALUE_TENSOR || value.kind == GRAFT_VALUE_COMPLEX || is_number(value))
      values_[id] = value;
  }

  void release(ValueId id) {
    if (values_[id].kind == GRAFT_VALUE_TENSOR) host().tensor_release(values_[id].as.tensor);
    values_[id] = none;
  }

  /// Adds a reference to the value that `map` has under this index.
  void load(ValueId id, const graft::MapView& map, size_t index) {
    graft_value value;
    host().map_get(map.handle(), std::to_string(index).c_str(), &value);
    if (value.kind == GRAFT_VALUE_TENSOR) host().tensor_retain(value.as.tensor);
    store(id, value);
  }

  void save(ValueId id, const graft::Map& map, size_t index) const {
    graft::detail::check(host().map_set(map.mutable_handle(), std::to_string(index).c_str(), &values_[id]));
  }

  Tensor tensor(ValueId id) const { return Tensor::borrow(as_tensor(values_[id])); }

  /// Returns whether to go on with the next step, rather than skip to `step.skip_to`.
  bool execute(Step& step) {
    for (Step::Variable& variable : step.variables) step.arguments[variable.position] = gather(variable);
    switch (step.node.kind) {
      case Node::Kind::call:
        call(step);
        break;
      case Node::Kind::arithmetic:
        compute(step);
        break;
      case Node::Kind::assign:
        assign(step);
        break;
      case Node::Kind::grad_mode:
        enter_grad_mode(step.arguments[0].as.integer != 0);
        break;
      case Node::Kind::autocast:
        modes_.push_back({host().set_autocast_dtype,
                          host().set_autocast_dtype(static_cast<uint32_t>(step.arguments[0].as.integer))});
        break;
      case Node::Kind::end_mode:
        leave_mode();
        break;
      case Node::Kind::branch:
        return is_true(step.arguments[0]);
      case Node::Kind::otherwise:
        return false;
      case Node::Kind::end_branch:
        break;
      case Node::Kind::region:
        if (step.region) call_region(*step.region, step.node);
        break;
    }
    return true;
  }

 private:
  static constexpr graft_value none{GRAFT_VALUE_NONE, 0, {}};

  struct Mode {
    uint32_t (*set)(uint32_t);
    uint32_t before;
  };

  static graft_tensor* as_tensor(const graft_value& value) {
    if (value.kind != GRAFT_VALUE_TENSOR && value.kind != GRAFT_VALUE_NONE)
      throw InputError("a number stands in for a tensor");
    return value.kind == GRAFT_VALUE_TENSOR ? value.as.tensor : nullptr;
  }
  static graft_value as_number(const graft_value& value) {
    if (!is_number(value)) throw InputError("something else stands in for a number");
    return value;
  }
  static bool is_true(const graft_value& value) {
    return (is_number(value) ? real_of(value) : Tensor::borrow(as_tensor(value)).item()) != 0;
  }

  const graft_value& read(const Operand& operand) const {
    return operand.value == no_value ? operand.literal : values_[operand.value];
  }

  graft_value gather(Step::Variable& variable) const {
    const std::vector<Operand>& items = variable.argument->items;
    graft_value list{variable.argument->form, static_cast<uint32_t>(items.size()), {}};
    const auto fill = [&](auto& space, const auto& convert) {
      space.resize(items.size());
      for (size_t i = 0; i < items.size(); ++i) space[i] = convert(read(items[i]));
      return space.data();
    };
    if (list.kind == GRAFT_VALUE_TENSORS) {
      list.as.tensors = fill(variable.tensors, as_tensor);
    } else if (list.kind == GRAFT_VALUE_INTS) {
      list.as.integers =
          fill(variable.integers, [](const graft_value& item) { return as_number(item).as.integer; });
    } else if (list.kind == GRAFT_VALUE_FLOATS) {
      list.as.reals = fill(variable.reals, [](const graft_value& item) { return real_of(as_number(item)); });
    } else {
      return read(items[0]);
    }
    return list;
  }

  void call(Step& step) {
    graft::detail::check(host().op_call(step.op, step.arguments.data(), step.arguments.size(),
                                        step.results.data(), step.results.size()));
    bool fits = true;
    for (size_t i = 0; i < step.results.size(); ++i) {
      const graft_value& result = step.results[i];
      const std::vector<ValueId>& ids = step.node.results[i];
      const auto id = [&](size_t index) { return index < ids.size() ? ids[index] : no_value; };
      if (result.kind != GRAFT_VALUE_TENSORS) {
        store(id(0), result);
        continue;
      }
      fits = fits && result.count == ids.size();
      for (size_t item = 0; item < result.count; ++item)
        store(id(item), {GRAFT_VALUE_TENSOR, 0, {.tensor = result.as.tensors[item]}});
    }
    if (!fits)
      throw InputError(step.node.target, " gives another number of tensors than when it was exported");
  }

  void call_region(const graft::Function& body, const Node& node) {
    const graft::Map inputs;
    size_t index = 0;
    node.for_each_input([&](ValueId id) { save(id, inputs, index++); });
    const graft::Map outputs = graft::region(body, inputs);
    index = 0;
    node.for_each_result([&](ValueId id) { load(id, outputs, index++); });
  }

  void compute(const Step& step) {
    for (const graft_value& operand : step.arguments) as_number(operand);
    const graft_value result = step.arithmetic->apply(step.arguments.data());
    step.node.for_each_result([&](ValueId id) { store(id, result); });
  }

  void assign(const Step& step) {
    for (size_t i = 0; const graft_value& value : step.arguments) {
      if (value.kind == GRAFT_VALUE_TENSOR) host().tensor_retain(value.as.tensor);
      store(step.node.results[i++][0], value);
    }
  }

  /// Export resolves enable_grad() as if gradients were on outside. In validation they stay off.
  void enter_grad_mode(bool on) {
    const uint32_t before = host().set_grad_mode(on && outer_grad_mode_ ? 1 : 0);
    modes_.push_back({host().set_grad_mode, before});
  }

  void leave_mode() {
    modes_.back().set(modes_.back().before);
    modes_.pop_back();
  }

  static bool grad_mode() {
    const uint32_t enabled = host().set_grad_mode(0);
    host().set_grad_mode(enabled);
    return enabled != 0;
  }

  std::vector<graft_value> values_;
  std::vector<Mode> modes_;
  bool outer_grad_mode_ = grad_mode();
};

Program::Program(const Graph& graph, std::vector<ValueId> given)
    : value_count_(graph.values.size()), given_(std::move(given)) {
  constexpr size_t never = std::numeric_limits<size_t>::max();
  std::vector<size_t> last_use(value_count_, never);
  std::vector<size_t> open_sides;
  steps_.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    const size_t index = steps_.size();
    steps_.emplace_back(node);
    node.for_each_input([&](ValueId value) { last_use[value] = index; });
    node.for_each_result([&](ValueId value) { last_use[value] = index; });
    if (node.kind == Node::Kind::otherwise || node.kind == Node::Kind::end_branch) {
      steps_[open_sides.back()].skip_to = index;
      open_sides.pop_back();
    }
    if (node.kind == Node::Kind::branch || node.kind == Node::Kind::otherwise) open_sides.push_back(index);
  }
  for (const Output& output : graph.outputs) last_use[outputs_.emplace_back(output.value)] = never;
  for (ValueId value = 0; value < value_count_; ++value) {
    if (last_use[value] != never) steps_[last_use[value]].last_uses.push_back(value);
  }
}

Program::Program(Program&& other) noexcept = default;
Program& Program::operator=(Program&& other) noexcept = default;
Program::~Program() = default;

void Program::run_steps(Frame& frame) const {
  // The side of a branch that is not taken still ends the lives of values.
  size_t resume = 0;
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    try {
      if (index >= resume && !frame.execute(step)) resume = step.skip_to + 1;
    } catch (const graft::Error& error) {
      if (step.node.kind == Node::Kind::region) throw;  // Its own node has been named.
      const std::string origin = step.node.origin.text();
      throw InputError("the graph fails", origin.empty() ? "" : " ", origin, ": ", error.what());
    }
    for (const ValueId value : step.last_uses) frame.release(value);
  }
}

void Program::run_as_region(const graft::MapView& inputs, const graft::Map& outputs) const {
  Frame frame(value_count_);
  for (size_t i = 0; i < given_.size(); ++i) frame.load(given_[i], inputs, i);
  run_steps(frame);
  for (size_t i = 0; i < outputs_.size(); ++i) frame.save(outputs_[i], outputs, i);
}

std::vector<Tensor> Program::run(std::vector<Tensor> given) const {
  Frame frame(value_count_);
  for (size_t i = 0; i < given_.size(); ++i)
    frame.store(given_[i], {GRAFT_VALUE_TENSOR, 0, {.tensor = given.at(i).release()}});

  run_steps(frame);

  std::vector<Tensor> outputs;
  outputs.reserve(outputs_.size());
  for (const ValueId value : outputs_) outputs.push_back(frame.tensor(value));
  return outputs;
}

}  // namespace exported
