#include "data/source_options.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"

namespace graft::core {
namespace {

bool is_among(const Node& option, const char* keys) {
  return std::ranges::count(split(keys, ' '), option.key) > 0;
}

bool sets_the_split(const Node& option) { return is_among(option, "val_share split_seed stratify"); }

/// `length` is left to the source, since one of text takes it too.
bool is_for_source(const Node& option) {
  return option.stale == 0 && !sets_the_split(option) &&
         !is_among(option,
                   "split limit multi_label include exclude transforms size box resize pad crop area aspect "
                   "flip filter fast_decode channels mean std rate mel");
}

/// `data.val` if it leaves its source to the training data; else null.
const Node* inheriting_val(const Node& config) {
  const Node* val = config.at("data.val");
  const bool inherits = val != nullptr && val->is_map() && val->find("source") == nullptr;
  return inherits && config.at("data.train.source") != nullptr ? val : nullptr;
}

}  // namespace

bool has_own_val_data(const Node& config) {
  const Node* val = inheriting_val(config);
  return val != nullptr && std::ranges::any_of(val->children, [](const Node& option) {
           return (is_for_source(option) && !is_among(option, "length cache")) || is_among(option, "include");
         });
}

void drop_inherited_source(Json& resolved, const Node& config) {
  const Node* val = inheriting_val(config);
  if (val == nullptr) return;
  Json& saved = resolved["data"]["val"];
  for (const std::string& key : keys_of(saved)) {
    if (val->find(key) == nullptr) saved.erase(key);
  }
}

Node source_options(const Node& section) {
  Node options{.kind = Node::Kind::map, .origin = section.origin, .folder = section.folder};
  std::ranges::copy_if(section.children, std::back_inserter(options.children), is_for_source);
  return options;
}

Node inherited_source(const Node& config) {
  const Node* val = inheriting_val(config);
  if (val == nullptr) return {.kind = Node::Kind::map};
  const Node* train = config.at("data.train");

  Node for_val = source_options(*train);
  // With these, a clip's length follows the rules for transforms.
  if (std::ranges::any_of(val->children,
                          [](const Node& option) { return is_among(option, "crop rate mel"); }))
    std::erase_if(for_val.children, [](const Node& option) { return option.key == "length"; });
  Node for_train{.kind = Node::Kind::map};
  const Node* side = val->find("split");
  const bool has_own_data = has_own_val_data(config);
  if (!has_own_data && side == nullptr) {
    throw InputError(val->origin,
                     ": data.val names no data. Give it a `path`, or hold out a part of the training data "
                     "with `split: val`.");
  }
  if (!has_own_data) {
    std::ranges::copy_if(train->children, std::back_inserter(for_val.children), [](const Node& option) {
      return option.stale == 0 && (sets_the_split(option) || is_among(option, "include exclude"));
    });
    std::ranges::copy_if(val->children, std::back_inserter(for_train.children), sets_the_split);
    if (side->text == "val") for_train.children.emplace_back(*side).text = "train";
  }
  Node defaults = nested("data.train", std::move(for_train));
  merge(defaults, nested("data.val", std::move(for_val)));
  return defaults;
}

}  // namespace graft::core
