#include "output_guard.h"

#include "base/system.h"

namespace graft::core {
namespace {

/// With all links followed.
fs::path real_path(const fs::path& path) {
  std::error_code failure;
  const fs::path real = fs::weakly_canonical(normal_path(path), failure);
  return failure ? normal_path(path) : real;
}

/// Also true of the folder itself.
bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Whether it is a place that a run writes to, or lies in a checkpoint. `path` is real.
bool belongs_to_run(const fs::path& path, bool exists) {
  for (fs::path entry = path; entry.has_relative_path(); entry = entry.parent_path()) {
    const RunFolder run{entry.parent_path()};
    const std::string name = entry.filename();
    if (exists && entry == path && fs::exists(run.path / state_file) && fs::exists(run.path / model_file))
      return true;
    if (!fs::exists(run.record())) continue;
    for (const fs::path& own : {run.config(), run.record(), run.status(), run.metrics(), run.epochs(),
                                run.lock(), run.requests(), run.log(0)}) {
      if (entry == own) return true;
    }
    for (const char* pattern :
         {"checkpoints", "samples", "validation", "tensorboard", "superseded-*", "log.rank*.txt",
          "average.safetensors", "average.json", "profile.json", "trace.json"}) {
      const bool is_own_sample =
          name != "samples" || matches("*-step-*", path.filename()) || path.extension() == ".gif";
      if (exists && is_own_sample && matches(pattern, name)) return true;
    }
  }
  return false;
}

/// The files that a config names, and its folders of data or weights.
void add_named_paths(const Node& node, const std::string& key, std::vector<fs::path>& paths) {
  for (const Node& child : node.children) add_named_paths(child, node.is_map() ? child.key : key, paths);
  if (node.text.empty() || key == "plugin_path") return;
  const fs::path path = written_path(node.text, node.folder);
  const bool is_place =
      key == "path" || key == "init" || key == "input" || node.text.find('/') != std::string::npos;
  std::error_code ignored;
  if (is_place || fs::is_regular_file(path, ignored)) paths.push_back(path);
}

/// Everything that a command reads, by real path.
class Inputs {
 public:
  Inputs(const ConfigArguments& arguments, std::vector<fs::path> paths) {
    paths.push_back(arguments.from);
    add_named_paths(load_for_training(arguments).config, "", paths);
    paths.push_back(cache_folder() / "data");
    // Of a run, only its own files are read, and belongs_to_run() knows those.
    std::erase_if(paths, [](const fs::path& path) {
      std::error_code ignored;
      return !fs::exists(path, ignored) || fs::exists(RunFolder{path}.record(), ignored);
    });
    for (const fs::path& path : paths) add(path, path);
  }

  /// The input that `real` is or lies in, or an empty path.
  fs::path holding(const fs::path& real) const {
    for (fs::path place = real; place.has_relative_path(); place = place.parent_path()) {
      if (const auto found = places_.find(place); found != places_.end()) return found->second;
    }
    return {};
  }

  /// An input that `real` is or holds, or an empty path.
  fs::path within(const fs::path& real) const {
    const auto found = places_.lower_bound(real);
    return found != places_.end() && lies_in(found->first, real) ? found->second : fs::path();
  }

 private:
  /// A folder of data may consist of links to files and folders elsewhere.
  void add(const fs::path& path, const fs::path& named) {
    if (!places_.emplace(real_path(path), named).second) return;
    std::error_code failure;
    for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, failure),
         end;
         !failure && entry != end; entry.increment(failure)) {
      if (std::error_code ignored; entry->is_symlink(ignored)) add(entry->path(), named);
    }
  }

  std::map<fs::path, fs::path> places_;
};

/// By its first bytes: a PNG, or safetensors or the zip file of torch.save. An empty file may be either.
bool could_be_earlier_result(const fs::path& path, OutputKind kind) {
  if (!fs::is_regular_file(path)) return false;
  const File file = File::read(path);
  const std::string start = file.read_at(0, std::min<uint64_t>(file.size(), 9));
  if (start.empty() || kind == OutputKind::folder) return true;
  if (kind == OutputKind::picture) return start.starts_with("\x89PNG");
  return start.ends_with(std::string_view("\0{", 2)) ||
         (start.starts_with("PK") && matches(".pt*", path.extension()));
}

class OutputGuard {
 public:
  OutputGuard(OutputKind kind, ConfigArguments arguments, std::vector<fs::path> flags)
      : kind_(kind), arguments_(std::move(arguments)), flags_(std::move(flags)) {
    std::erase(flags_, fs::path());
  }

  void check(const fs::path& file) {
    const auto refuse = [&](const std::string& what) {
      throw InputError("--out would replace ", file, ", which ", what, "; name another place");
    };
    const bool exists = fs::exists(file);
    const fs::path real = real_path(file);
    if (belongs_to_run(real, exists)) refuse("is part of a checkpoint or a run");
    if (!exists) return;
    if (!inputs_) inputs_.emplace(arguments_, flags_);
    if (const fs::path input = inputs_->holding(real); !input.empty()) {
      refuse(real_path(input) == real ? "this command reads"
                                      : str("lies in ", input, ", an input of this command"));
    }
    if (!could_be_earlier_result(file, kind_)) refuse("is not a file of the kind that this command writes");
  }

 private:
  OutputKind kind_;
  ConfigArguments arguments_;
  std::vector<fs::path> flags_;
  std::optional<Inputs> inputs_;  ///< Gathered only if a file is to be replaced.
};

}  // namespace

void guard_output(const fs::path& out, OutputKind kind, const ConfigArguments& arguments,
                  std::vector<fs::path> inputs) {
  OutputGuard(kind, arguments, std::move(inputs)).check(out);
}

std::function<void(const fs::path&)> guard_output_folder(const fs::path& out,
                                                         const ConfigArguments& arguments,
                                                         std::vector<fs::path> inputs) {
  if (fs::exists(out) && !fs::is_directory(out))
    throw InputError("--out ", out, " is a file, and not a folder");
  if (belongs_to_run(real_path(out), false))
    throw InputError("--out ", out, " is part of a run; name another place");
  return
      [guard = OutputGuard(OutputKind::folder, arguments, std::move(inputs))](const fs::path& file) mutable {
        if (fs::exists(file)) guard.check(file);
      };
}

void guard_prediction(const fs::path& out, bool is_earlier_result, const ConfigArguments& arguments,
                      std::vector<fs::path> inputs, const Dataset& read) {
  const auto refuse = [&](const std::string& what) {
    throw InputError("--out would replace ", out, ", which ", what, "; name another place");
  };
  const bool exists = fs::exists(out);
  const fs::path real = real_path(out);
  if (belongs_to_run(real, exists)) refuse("is part of a checkpoint or a run");
  if (!exists) return;
  std::erase(inputs, fs::path());
  const Inputs named(arguments, std::move(inputs));
  if (const fs::path input = named.within(real); !input.empty()) {
    refuse(real_path(input) == real ? "this command reads"
                                    : str("is part of ", input, ", an input of this command"));
  }
  // A folder of data is read with all the pictures below it, or with all its files of tensors.
  const fs::path& root = read.inventory().root;
  const bool among_pictures = fs::is_directory(out) && !root.empty() && lies_in(real, real_path(root));
  const bool among_tensors = ending_of(out.string()) == "safetensors" &&
                             read.section().text("source", Section::required, source_help) == "tensors";
  if (const fs::path input = named.holding(real); !input.empty() && (among_pictures || among_tensors))
    refuse(str("lies in ", input, ", an input of this command"));
  if (!is_earlier_result) {
    throw InputError("--out would replace ", out,
                     ", which is not an earlier result of this kind, or has been edited since; delete it or "
                     "name another place");
  }
}

}  // namespace graft::core
