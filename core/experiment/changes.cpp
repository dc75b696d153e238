#include "experiment/changes.h"

#include <cmath>
#include <iomanip>

#include "base/error.h"
#include "base/system.h"

namespace graft::core {
namespace {

constexpr const char* change_example = "{step: 5000, set: {optim.model.lr: 1e-4}}";

Node read_settings(const Node& set) {
  if (!set.is_map() || set.children.empty())
    throw InputError(set.origin, ": `set` must hold keys and their new values, as in ", change_example, '.');
  constexpr size_t most_keys = 1000;
  if (set.children.size() > most_keys)
    throw InputError(set.origin, ": a change may set at most ", most_keys, " keys.");
  Node tree{.kind = Node::Kind::map, .origin = set.origin};
  for (const Node& entry : set.children) merge(tree, nested(entry.key, entry));
  return tree;
}

Change read_change(const Node& node) {
  if (node.find("step") == nullptr || node.find("set") == nullptr) {
    throw InputError(node.origin, ": each entry of changes needs `step` and `set`, as in ", change_example,
                     '.');
  }
  Change change;
  for (const Node& entry : node.children) {
    if (entry.key == "step") {
      change.step =
          Option{.type = Option::Type::integer, .range = Range::at_least(1)}.parse(entry, "a change's step");
    } else if (entry.key == "set") {
      change.set = read_settings(entry);
    } else if (entry.key == "plugins") {
      for (const Node& plugin : entry.children) change.plugins[plugin.key] = plugin.text;
    } else if (entry.key == "accepted") {
      change.accepted = entry.text;
    } else {
      throw InputError(entry.origin, ": unknown key '", entry.key, "' in a change; write it like ",
                       change_example, '.');
    }
  }
  return change;
}

}  // namespace

Json Change::to_json() const {
  Json json = {{"step", step}, {"set", resolved}};
  if (!plugins.empty()) json["plugins"] = plugins;
  if (!accepted.empty()) json["accepted"] = accepted;
  return json;
}

std::string Change::text() const {
  std::vector<std::string> words;
  for (const auto& [key, value] : resolved.items())
    words.push_back(str(key, '=', value.is_string() ? value.get<std::string>() : str(value)));
  return join(words, " ");
}

Change accepted_change(int64_t step, Node set) {
  const auto microseconds = static_cast<int64_t>(std::fmod(wall_time(), 1) * 1e6);
  return {.step = step,
          .set = std::move(set),
          .accepted = str(time_stamp(), '.', std::setfill('0'), std::setw(6), microseconds)};
}

std::vector<Change> read_changes(const Node* list) {
  std::vector<Change> changes;
  if (list == nullptr || list->kind == Node::Kind::null) return changes;
  if (list->kind != Node::Kind::list)
    throw InputError(list->origin, ": changes must be a list of entries like ", change_example, '.');
  for (const Node& entry : list->children) insert_change(changes, read_change(entry));
  return changes;
}

std::vector<Change>::iterator insert_change(std::vector<Change>& changes, Change change) {
  const auto place = std::ranges::upper_bound(changes, change.step, {}, &Change::step);
  return changes.insert(place, std::move(change));
}

}  // namespace graft::core
