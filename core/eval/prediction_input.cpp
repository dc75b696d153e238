// Chooses the source that reads the input of a prediction.
#include <algorithm>

#include "base/log.h"
#include "eval/predict.h"

namespace graft::core {
namespace {

/// What the model can be given as loose files, if anything.
std::optional<Content> medium_of(const Dataset& like, const Json& description) {
  if (like.image_pipeline() && description.contains("shape.image")) return Content::images;
  if (like.audio_pipeline() && description.contains("sample_rate")) return Content::audio;
  return std::nullopt;
}

const char* folder_source(Content medium) {
  return medium == Content::images ? "image_folder" : "audio_folder";
}

/// "tar" or "tensors", if a file's name says so; else "".
std::string container_source(const fs::path& file) {
  const std::string name = lower_case(file.filename());
  if (name.ends_with(".npy") || name.ends_with(".safetensors")) return "tensors";
  return matches("*.tar", name) || matches("*.tar.*", name) || matches("*.tgz", name) ? "tar" : "";
}

/// It stops at the first such file, and takes a link to a folder for one.
bool may_hold(const fs::path& folder, Content medium) {
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, failure),
       end;
       !failure && entry != end; entry.increment(failure)) {
    std::error_code ignored;
    if (is_hidden(entry->path().filename().string())) {
      entry.disable_recursion_pending();
    } else if (has_extension_of(medium, entry->path().string()) ||
               (entry->is_symlink(ignored) && entry->is_directory(ignored))) {
      return true;
    }
  }
  return false;
}

class InputOpener {
 public:
  InputOpener(DataSets& data, const Dataset& like, const Json& description)
      : data_(&data),
        own_(like.section().text("source", Section::required, source_help)),
        has_path_(like.section().own().has("path") || like.section().own().has("dataset")),
        medium_(medium_of(like, description)) {}

  const Dataset& open_file(const fs::path& file) const {
    const std::string container = container_source(file);
    if (!container.empty() && (!has_plugin() || medium_ || container == "tensors"))
      return open(file, container);
    for (const Content medium : {Content::images, Content::audio}) {
      if (!has_extension_of(medium, file.string())) continue;
      if (medium == medium_) return open(file, folder_source(medium));
      if (has_plugin() && !medium_) break;
      const char* what = medium == Content::images ? "picture" : "clip";
      throw InputError(file, " is a ", what, ", but the model's data has no ", what, 's');
    }
    if (has_plugin() || own_ == "idx") return open(file, own_);
    if (medium_ == Content::images && content_of(file) == medium_) return open(file, "image_folder");
    throw InputError(file,
                     " is not a picture, a clip, a tar shard, or a .safetensors or .npy file. A table "
                     "needs a source that reads it: set data.val.source, and that source's options.");
  }

  const Dataset& open_folder(const fs::path& folder) const {
    const bool has_media = medium_ && may_hold(folder, *medium_);
    if (has_plugin()) {
      // It may be laid out as the run's data is, with masks that are no inputs.
      try {
        return open(folder, own_);
      } catch (const InputError& error) {
        if (!has_media) throw;
        log::debug(folder, " is no data set for the source ", own_, ": ", error.what());
      }
    } else if (!has_media || own_ == "tar" || own_ == "tensors") {
      std::set<std::string> containers;
      for (const fs::path& entry : list_folder(folder)) containers.insert(container_source(entry));
      containers.erase("");
      if (containers.contains(own_) || (!has_media && (own_ == "idx" || own_ == "cifar10")))
        return open(folder, own_);
      if (!has_media && !containers.empty()) return open(folder, *containers.begin());
    }
    if (!medium_)
      throw InputError(folder, " has no tensor files, and the model's data has no pictures or clips");
    return open(folder, folder_source(*medium_));
  }

  /// Some sources take a pattern.
  const Dataset& open_absent(const fs::path& path) const {
    if (path.string().find_first_of("*{") != std::string::npos) {
      if (container_source(path) == "tar") return open(path, "tar");
      if (has_plugin()) return open(path, own_);
    }
    throw InputError("the input ", path, " does not exist");
  }

 private:
  bool has_plugin() const { return has_path_ && std::ranges::count(built_in_sources(), own_) == 0; }

  /// The run's own source keeps its options.
  const Dataset& open(const fs::path& path, const std::string& source) const {
    return data_->for_prediction(path, source == own_ ? "" : source);
  }

  DataSets* data_;
  std::string own_;
  bool has_path_;
  std::optional<Content> medium_;
};

}  // namespace

const Dataset& open_prediction_input(Experiment& experiment, const fs::path& input) {
  const Dataset* like = experiment.data.for_inference();
  if (like == nullptr) throw InputError("the config has no data, so nothing says how to prepare ", input);
  const InputOpener opener(experiment.data, *like, untransformed(experiment.data_description()));
  if (!fs::exists(input)) return opener.open_absent(input);
  return fs::is_directory(input) ? opener.open_folder(input) : opener.open_file(input);
}

}  // namespace graft::core
