#include "config/tree.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"

namespace graft::core {
namespace {

constexpr int deepest_nesting = 32;
constexpr size_t most_values = 100'000;  // Counted after aliases are expanded.
constexpr size_t most_text = 16 << 20;   // Likewise.
constexpr size_t longest_extends_chain = 16;

/// Copies yaml-cpp's graph into a tree, within the limits above.
class Converter {
 public:
  Converter(std::string name, fs::path folder, bool numbered)
      : name_(std::move(name)), folder_(std::move(folder)), numbered_(numbered) {}

  std::string origin(const YAML::Mark& mark) const {
    return numbered_ && !mark.is_null() ? str(name_, ':', mark.line + 1) : name_;
  }

  Node convert(const YAML::Node& yaml, int depth) {
    Node node{.origin = origin(yaml.Mark()), .folder = folder_};
    if (depth > deepest_nesting)
      throw InputError(node.origin, ": the config nests more than ", deepest_nesting, " levels deep");
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::scalar;
      node.text = yaml.Scalar();
    }
    charge(node.text);
    if (yaml.IsSequence()) {
      node.kind = Node::Kind::list;
      for (const YAML::Node& item : yaml) node.children.push_back(convert(item, depth + 1));
    } else if (yaml.IsMap()) {
      node.kind = Node::Kind::map;
      convert_entries(yaml, node, depth);
    }
    return node;
  }

 private:
  void charge(const std::string& text) {
    text_ += text.size();
    if (++values_ > most_values || text_ > most_text) {
      throw InputError(name_, ": with its aliases expanded, the config is past the limit of ",
                       with_commas(most_values), " values or ", most_text >> 20, " MiB");
    }
  }

  void convert_entries(const YAML::Node& yaml, Node& map, int depth) {
    std::vector<Node> merged;
    for (const auto& entry : yaml) {
      const std::string place = origin(entry.first.Mark());
      if (!entry.first.IsScalar()) throw InputError(place, ": a key must be a plain word");
      Node child = convert(entry.second, depth + 1);
      child.key = entry.first.Scalar();
      child.origin = place;
      charge(child.key);
      if (const Node* earlier = map.find(child.key)) {
        throw InputError(place, ": the key '", child.key, "' is given twice; the first is at ",
                         earlier->origin);
      }
      if (child.key != "<<") {
        map.children.push_back(std::move(child));
      } else if (child.kind == Node::Kind::list) {
        merged = std::move(child.children);
      } else {
        merged.push_back(std::move(child));
      }
    }
    for (const Node& source : merged) {  // YAML's merge key: the map's own entries win.
      if (!source.is_map()) throw InputError(source.origin, ": '<<' needs a section to merge");
      for (const Node& child : source.children) {
        if (map.find(child.key) == nullptr) map.children.push_back(child);
      }
    }
  }

  std::string name_;
  fs::path folder_;
  bool numbered_;
  size_t values_ = 0;
  size_t text_ = 0;
};

/// yaml-cpp reads some lines as something else than was meant, without a word, if a tab or a web page's
/// no-break space stands for a space.
void reject_false_spaces(const std::string& text, const std::string& name) {
  const std::string no_break = "\xc2\xa0";
  int number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    const size_t content = line.find_first_not_of(" \t\r");
    if (content != std::string::npos && line[content] != '#' && line.find('\t') < content) {
      throw InputError(name, ':', number, ": this line is indented with a tab; YAML needs spaces");
    }
    if (content != std::string::npos && (line.substr(content).starts_with(no_break) ||
                                         line.find(':' + no_break) < line.find_first_of("#\"'")))
      throw InputError(name, ':', number, ": this line has a no-break space; YAML needs plain ones");
  }
}

/// Notes where a document begins, and whether it holds anything.
struct DocumentScout : YAML::EventHandler {
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;

  YAML::Mark start;
  bool empty = true;

  void OnDocumentStart(Mark mark) override { start = mark; }
  void OnDocumentEnd() override {}
  void OnNull(Mark /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(Mark /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/, Text /*value*/) override {
    empty = false;
  }
  void OnSequenceStart(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/, Style /*style*/) override {}
  void OnSequenceEnd() override { empty = false; }
  void OnMapStart(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/, Style /*style*/) override {}
  void OnMapEnd() override { empty = false; }
};

/// Where more than a closing "---" follows the first document, which YAML::Load would ignore.
/// YAML::LoadAll is no help: after a stray comma it yields empty documents until memory runs out.
std::optional<YAML::Mark> second_document(const std::string& text) {
  std::istringstream in(text);
  YAML::Parser parser(in);
  DocumentScout ignored;
  DocumentScout second;
  if (!parser.HandleNextDocument(ignored) || !parser.HandleNextDocument(second)) return std::nullopt;
  return second.empty && !parser.HandleNextDocument(ignored) ? std::nullopt : std::optional(second.start);
}

bool names_another_component(const Node& base, const Node& over) {
  return std::ranges::any_of(std::array{"plugin", "source", "use"}, [&](const char* selector) {
    const Node* before = base.find(selector);
    const Node* after = over.find(selector);
    return before != nullptr && after != nullptr &&
           without_version(before->text) != without_version(after->text);
  });
}

void mark_children_stale(Node& node, uint64_t level_bit = 2) {
  for (Node& child : node.children) {
    child.stale |= level_bit;
    mark_children_stale(child, level_bit << 1);
  }
}

Node load_with_parents(const fs::path& path, std::vector<fs::path> chain) {
  const std::string text = read_file(path, largest_config);
  const fs::path real = fs::canonical(path);
  if (std::ranges::find(chain, real) != chain.end())
    throw InputError(path, " extends itself, through ", chain.back());
  if (chain.size() >= longest_extends_chain)
    throw InputError(path, ": more than ", longest_extends_chain, " files extend one another");
  chain.push_back(real);

  Node own = parse_yaml(text, path.string(), normal_path(path).parent_path());
  if (!own.is_map())
    throw InputError(path, " is not a config: it should hold sections such as 'model:' and 'data:'");
  Node result{.kind = Node::Kind::map, .origin = path.string()};
  if (const Node* extends = own.find("extends"); extends != nullptr && extends->kind != Node::Kind::null) {
    for (const Node& parent : extends->kind == Node::Kind::list ? extends->children : std::vector{*extends}) {
      if (parent.kind != Node::Kind::scalar)
        throw InputError(parent.origin, ": extends must name a file or a list of files");
      const fs::path file = written_path(parent.text, path.parent_path());
      if (!fs::exists(file))
        throw InputError(parent.origin, ": extends names ", file, ", which does not exist");
      merge(result, load_with_parents(file, chain));
    }
  }
  std::erase_if(own.children, [](const Node& child) { return child.key == "extends"; });
  merge(result, own);
  return result;
}

void emit(YAML::Emitter& out, const Json& json) {
  if (json.is_object()) {
    if (json.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [key, value] : json.items()) {
      out << YAML::Key << key << YAML::Value;
      emit(out, value);
    }
    out << YAML::EndMap;
  } else if (json.is_array()) {
    const bool a_line_each = !json.empty() && json.front().is_object();
    out << (a_line_each ? YAML::Block : YAML::Flow) << YAML::BeginSeq;
    for (const Json& item : json) emit(a_line_each ? out << YAML::Flow : out, item);
    out << YAML::EndSeq;
  } else if (json.is_null()) {
    out << YAML::Null;
  } else {
    out << (json.is_string() ? json.get<std::string>() : json.dump());
  }
}

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return is_map() && found != children.end() ? &*found : nullptr;
}

Node* Node::find(std::string_view name) { return const_cast<Node*>(std::as_const(*this).find(name)); }

const Node* Node::at(std::string_view dotted) const {
  const Node* node = this;
  for (const std::string& part : split(dotted, '.')) node = node == nullptr ? nullptr : node->find(part);
  return node;
}

Node parse_yaml(const std::string& text, const std::string& name, const fs::path& folder, bool numbered) {
  Converter converter(name, folder, numbered);
  if (numbered) reject_false_spaces(text, name);
  try {
    if (const std::optional<YAML::Mark> rest = second_document(text)) {
      throw InputError(converter.origin(*rest), ": a config is one YAML document, but more follows here");
    }
    return converter.convert(YAML::Load(text), 0);
  } catch (const YAML::Exception& error) {
    throw InputError(converter.origin(error.mark), ": not valid YAML: ", error.msg);
  }
}

Node load_config_file(const fs::path& path) { return load_with_parents(path, {}); }

void merge(Node& base, const Node& over) {
  if (!base.is_map() || !over.is_map()) {
    base = over;
    return;
  }
  if (names_another_component(base, over)) mark_children_stale(base);
  base.stale = over.stale;
  for (const Node& child : over.children) {
    if (Node* existing = base.find(child.key)) {
      merge(*existing, child);
    } else {
      base.children.push_back(child);
    }
  }
}

Node nested(const std::string& dotted, Node value) {
  const std::vector<std::string> parts = split(dotted, '.');
  for (size_t i = parts.size(); i-- > 0;) {
    if (parts[i].empty() || parts.size() > deepest_nesting)
      throw InputError("'", dotted, "' is not a config key; write it like train.steps");
    value.key = parts[i];
    Node parent{.kind = Node::Kind::map, .origin = value.origin, .folder = value.folder};
    parent.children.push_back(std::move(value));
    value = std::move(parent);
  }
  return value;
}

Node parse_overrides(std::span<const std::string> overrides, const fs::path& folder) {
  // Gathered first, so that `a.option=1 a.use=b` means the same in either order.
  Node all{.kind = Node::Kind::map};
  for (const std::string& override : overrides) {
    const size_t equals = override.find('=');
    if (equals == std::string::npos)
      throw InputError("'", override, "' is not an override; write it like train.steps=100");
    const std::string text = override.substr(equals + 1);
    // Only a list, a map, a quoted string or null is parsed: a path or pattern may hold ':', '#' or '*'.
    Node value{.kind = Node::Kind::scalar, .text = text, .origin = "the command line", .folder = folder};
    if (text.empty() || text == "null" || text == "~" ||
        std::string_view("[{\"'").find(text[0]) != std::string::npos) {
      value = parse_yaml(text, value.origin, value.folder, false);
    }
    merge(all, nested(override.substr(0, equals), std::move(value)));
  }
  return all;
}

void apply_overrides(Node& root, std::span<const std::string> overrides) {
  merge(root, parse_overrides(overrides, fs::current_path()));
}

Node tree_of(const Json& json, const std::string& origin) {
  Node node{.origin = origin, .folder = fs::current_path()};
  if (json.is_structured()) {
    node.kind = json.is_object() ? Node::Kind::map : Node::Kind::list;
    for (const auto& [key, value] : json.items()) {
      node.children.push_back(tree_of(value, origin));
      if (json.is_object()) node.children.back().key = key;
    }
  } else if (!json.is_null()) {
    node.kind = Node::Kind::scalar;
    node.text = json.is_string() ? json.get<std::string>() : json.dump();
  }
  return node;
}

std::string to_yaml(const Json& json) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, json);
  return str(out.c_str(), '\n');
}

}  // namespace graft::core
