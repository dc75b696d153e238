#include "model/head.h"

#include <cmath>
#include <ranges>

namespace exported {
namespace {

bool is_layer(const Node& node) {
  constexpr std::array names{"linear", "conv1d", "conv2d", "conv3d"};
  const Argument* groups = node.find("groups");
  return std::ranges::count(names, node.name()) > 0 &&
         (groups == nullptr || groups->single().literal.as.integer == 1);
}

/// Axis 1, as in [N, K, ...], or else the last that fits.
std::optional<size_t> class_axis(const Value& value, int64_t classes) {
  if (value.shape.size() > 1 && value.shape[1].is(classes)) return 1;
  for (size_t axis = value.shape.size(); axis-- > 0;) {
    if (value.shape[axis].is(classes)) return axis;
  }
  return std::nullopt;
}

/// Whether the number of classes is written into a reshape.
bool bakes_in(const Node& node, size_t axis) {
  for (const char* name : {"shape", "size"}) {
    const Argument* lengths = node.find(name);
    if (lengths == nullptr || axis >= lengths->items.size()) continue;
    const Operand& length = lengths->items[axis];
    return length.value == no_value && length.literal.as.integer != -1;
  }
  return false;
}

class HeadFinder {
 public:
  HeadFinder(const Graph& graph, int64_t classes)
      : graph_(&graph), classes_(classes), names_(state_names(graph)), axes_(graph.values.size()) {}

  Head find() && {
    follow(graph_->outputs.at(0).value);
    for (const Node& node : graph_->nodes | std::views::reverse) {
      std::optional<size_t> axis;
      node.for_each_result([&](ValueId result) { axis = axis ? axis : axes_[result]; });
      if (axis) visit(node, *axis);
    }
    if (head_.obstacle.empty() && head_.weights.empty())
      head_.obstacle = "no linear or convolutional layer makes its logits";
    return head_.obstacle.empty() ? std::move(head_) : Head{.obstacle = head_.obstacle};
  }

 private:
  void follow(ValueId value) {
    const std::optional<size_t> axis = class_axis(graph_->values[value], classes_);
    if (!axis || axes_[value]) return;
    axes_[value] = axis;
    head_.class_axes.emplace_back(value, *axis);
    if (!names_[value].empty() && head_.obstacle.empty())
      head_.obstacle = str("its logits also depend on '", names_[value], "', which is no plain layer's");
  }

  void visit(const Node& node, size_t axis) {
    if (!is_layer(node)) {
      if (bakes_in(node, axis) && head_.obstacle.empty())
        head_.obstacle = str("the number of classes is baked into ", node.target, node.where());
      node.for_each_input([&](ValueId input) { follow(input); });
      return;
    }
    for (const auto& [name, found] : {std::pair{"weight", &head_.weights}, {"bias", &head_.biases}}) {
      const ValueId value = node.value_of(name);
      if (value == no_value) continue;
      const std::vector<Extent>& shape = graph_->values[value].shape;
      if (names_[value].empty() || shape.empty() || !shape[0].is(classes_)) {
        head_.obstacle = str("the ", name, " of its last layer is computed", node.where());
        continue;
      }
      found->push_back(names_[value]);
      head_.class_axes.emplace_back(value, 0);
    }
  }

  const Graph* graph_;
  int64_t classes_;
  std::vector<std::string> names_;
  std::vector<std::optional<size_t>> axes_;
  Head head_;
};

}  // namespace

Head find_head(const Graph& graph, int64_t classes) { return HeadFinder(graph, classes).find(); }

void renew_head(const Head& head, int64_t classes, Weights& weights) {
  double bound = 0;
  for (const std::vector<std::string>* names : {&head.weights, &head.biases}) {
    for (const std::string& name : *names) {
      Weight* weight = weights.find(name);
      if (weight == nullptr || weight->kind != State::Kind::parameter || weight->names.size() > 1)
        throw InputError("its head cannot be replaced, because '", name, "' is tied or no parameter");
      if (names == &head.weights) {
        double inputs = 1;
        for (const int64_t length : weight->shape | std::views::drop(1))
          inputs *= static_cast<double>(length);
        bound = 1 / std::sqrt(std::max(inputs, 1.0));
      }
      weight->shape.at(0) = classes;
      weight->fresh_bound = bound;
      weight->trains = true;
    }
  }
}

}  // namespace exported
