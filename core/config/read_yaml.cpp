// From YAML text, and files that extend one another, to a tree.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "base/error.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/system.h"
#include "config/tree.h"

namespace graft::core {
namespace {

constexpr size_t most_values = 100'000;  // Counted after aliases are expanded.
constexpr size_t most_text = 16 << 20;   // Likewise.
constexpr size_t longest_extends_chain = 16;
constexpr size_t most_parents = 256;
constexpr size_t most_inherited = 500'000;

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
      node.text = unescape_bytes(yaml.Scalar());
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
    std::unordered_map<std::string, std::string> origins;
    for (const auto& entry : yaml) {
      const std::string place = origin(entry.first.Mark());
      if (!entry.first.IsScalar()) throw InputError(place, ": a key must be a plain word");
      Node child = convert(entry.second, depth + 1);
      child.key = unescape_bytes(entry.first.Scalar());
      child.origin = place;
      charge(child.key);
      if (const auto [first, is_new] = origins.emplace(child.key, place); !is_new && child.key != "<<") {
        throw InputError(place, ": the key '", child.key, "' is given twice; the first is at ",
                         first->second);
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
        if (origins.emplace(child.key, child.origin).second) map.children.push_back(child);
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
/// no-break space stands for a space. Of a Markdown fence it names no cause.
void reject_paste_errors(const std::string& text, const std::string& name) {
  const std::string no_break = "\xc2\xa0";
  int number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (line.starts_with("```") || line.starts_with("~~~") || line.starts_with("\xef\xbb\xbf```")) {
      throw InputError(name, ':', number,
                       ": this line is a Markdown code fence; keep only the YAML inside it");
    }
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
struct DocumentFinder : YAML::EventHandler {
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
  DocumentFinder ignored;
  DocumentFinder second;
  if (!parser.HandleNextDocument(ignored) || !parser.HandleNextDocument(second)) return std::nullopt;
  return second.empty && !parser.HandleNextDocument(ignored) ? std::nullopt : std::optional(second.start);
}

/// YAML ends a line at a bare carriage return too, but yaml-cpp does not. UTF-16 is left to it.
std::string with_line_feeds(std::string text) {
  if (text.find('\0') != std::string::npos) return text;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  return text;
}

size_t count_values(const Node& node) {
  size_t count = 1 + (node.text.size() / 64);
  for (const Node& child : node.children) count += count_values(child);
  return count;
}

/// Reads each file once, however many others extend it.
class ExtendsLoader {
 public:
  const Node& load(const fs::path& path) {
    const fs::path place = normal_path(path);
    if (const auto known = loaded_.find(place); known != loaded_.end()) return known->second;
    const std::string text = read_file(path, largest_config);
    const fs::path real = fs::canonical(path);
    if (std::ranges::find(chain_, real) != chain_.end())
      throw InputError(path, " extends itself, through ", chain_.back());
    if (chain_.size() >= longest_extends_chain)
      throw InputError(path, ": more than ", longest_extends_chain, " files extend one another");

    Node own = parse_yaml(text, path.string(), place.parent_path());
    if (!own.is_map())
      throw InputError(path, " is not a config: it should hold sections such as 'model:' and 'data:'");
    Node result{.kind = Node::Kind::map, .origin = path.string()};
    chain_.push_back(real);
    if (const Node* extends = own.find("extends"); extends != nullptr && extends->kind != Node::Kind::null) {
      for (const Node& parent : extends->kind == Node::Kind::list ? extends->children : std::vector{*extends})
        merge(result, load_parent(parent, path.parent_path()));
    }
    chain_.pop_back();
    std::erase_if(own.children, [](const Node& child) { return child.key == "extends"; });
    merge(result, own);
    return loaded_[place] = std::move(result);
  }

 private:
  const Node& load_parent(const Node& name, const fs::path& folder) {
    if (name.kind != Node::Kind::scalar)
      throw InputError(name.origin, ": extends must name a file or a list of files");
    const fs::path file = written_path(name.text, folder);
    if (!fs::exists(file)) throw InputError(name.origin, ": extends names ", file, ", which does not exist");
    if (++parents_ > most_parents)
      throw InputError(name.origin, ": the files name more than ", most_parents, " others under extends");
    const Node& parent = load(file);
    inherited_ += count_values(parent);
    if (inherited_ > most_inherited) {
      throw InputError(name.origin, ": extends brings in more than the limit of ",
                       with_commas(most_inherited), " values");
    }
    return parent;
  }

  std::map<fs::path, Node> loaded_;
  std::vector<fs::path> chain_;
  size_t parents_ = 0;
  size_t inherited_ = 0;
};

}  // namespace

Node parse_yaml(const std::string& written, const std::string& name, const fs::path& folder, bool numbered) {
  Converter converter(name, folder, numbered);
  const std::string text = with_line_feeds(written);
  if (numbered) reject_paste_errors(text, name);
  try {
    if (const std::optional<YAML::Mark> rest = second_document(text)) {
      throw InputError(converter.origin(*rest), ": a config is one YAML document, but more follows here");
    }
    return converter.convert(YAML::Load(text), 0);
  } catch (const YAML::Exception& error) {
    throw InputError(converter.origin(error.mark), ": not valid YAML: ", error.msg);
  }
}

Node load_config_file(const fs::path& path) { return ExtendsLoader().load(path); }

}  // namespace graft::core
