// image_folder and audio_folder: loose files, flat or with a folder for each class.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "data/sources/source.h"
#include "data/sources/split.h"

namespace graft::core {
namespace {

std::string_view top_folder(std::string_view path) {
  const size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : path.substr(0, slash);
}

std::string without_ending(std::string_view path) { return fs::path(path).replace_extension(); }

bool holds_a_picture(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) return false;
  try {
    const File file = File::read(path);
    return is_image(file.read_at(0, std::min<uint64_t>(file.size(), 64)));
  } catch (const InputError&) {
    return false;
  }
}

class Folder : public Source {
 public:
  Folder(const Section& section, const DataRole& role, Content content)
      : section_(section),
        content_(content),
        validates_(role.validates),
        path_(section.path("path", true, folder_help)),
        include_(section.texts("include",
                               "Use only files whose name or relative path fits one of these patterns.")),
        exclude_(section.texts("exclude",
                               "Leave out files whose name or relative path fits one of these patterns.")),
        labelled_(section.flag("labels", true, "Take the top-level folders as classes.")),
        unlabelled_(role.unlabelled),
        split_(section, role) {}

  Content content() const override { return content_; }
  bool stores_numbers() const override { return false; }
  bool has_files() const override { return true; }

  Json open(const PriorData& prior) override {
    require_path(section_, path_);
    const std::string part = prior.rules_of_1_0 ? "" : split_.find_folder(path_, labelled_ && !unlabelled_);
    if (unlabelled_ && !fs::is_directory(path_)) {
      inventory_.use(path_);
      return {{"size", 1}};
    }
    list(part, prior);
    if (inventory_.size() == 0) {
      const std::string others = inventory_.left_out.text({SkipReason::foreign, SkipReason::unread});
      section_.fail(
          "path", str("is ", path_, ", which has no ", content_ == Content::images ? "image" : "audio",
                      " files", include_.empty() && exclude_.empty() ? "" : " that pass include and exclude",
                      others.empty() ? "." : str(" that graft reads, but ", others, '.')));
    }
    inventory_.samples_found = static_cast<int64_t>(inventory_.size());

    Json description = Json::object();
    if (labelled_) find_classes(prior);
    if (!classes_.empty()) description["classes"] = classes_;
    if (part.empty() && split_.side() != "all") description.update(keep_one_side(prior));
    description["size"] = inventory_.size();
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    RawSample sample{.encoded = read_file(name_of(index))};
    if (!labels_.empty()) sample.fields["label"] = scalar_array(label_of(index));
    return sample;
  }

  std::string name_of(int64_t index) const override { return inventory_.path(static_cast<size_t>(index)); }

  int64_t label_of(int64_t index) const override {
    return labels_.empty() ? -1
                           : labels_.find(top_folder(inventory_.name(static_cast<size_t>(index))))->second;
  }

 private:
  static bool fits(const std::vector<std::string>& patterns, const std::string& part,
                   const std::string& path) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return matches(pattern, path) || matches(pattern, path.substr(path.rfind('/') + 1)) ||
             (!part.empty() && matches(pattern, part + '/' + path));
    });
  }

  /// Accounts for the files below the path, of which only the folder `part` is used if that is not "".
  void list(const std::string& part, const PriorData& prior) {
    SkippedFiles& left_out = inventory_.left_out;
    inventory_.root = path_ / part;
    for (const fs::path& entry : part.empty() ? std::vector<fs::path>() : list_folder(path_)) {
      if (entry.filename() != part)
        left_out.add(entry.string(), "beside this split's folder", SkipReason::chosen);
    }
    StringList others;
    const auto file = [&](const std::string& path, uint64_t identity) {
      if ((!include_.empty() && !fits(include_, part, path)) || fits(exclude_, part, path)) {
        left_out.add(path, "by include or exclude", SkipReason::chosen);
      } else if (names_a_sample(content_, path, prior) || is_unmarked_picture(path, prior)) {
        inventory_.use(path, identity);
      } else {
        others.add(path);
      }
    };
    walk_files(inventory_.root,
               {file, [&](const std::string& path) { left_out.add(path, "hidden", SkipReason::chosen); }});
    if (others.size() > 0) leave_out(others);
  }

  /// Takes the other side's files out, and returns the members of the description that fix the split.
  Json keep_one_side(const PriorData& prior) {
    std::vector<uint64_t> ranks(inventory_.size());
    std::vector<int64_t> labels(inventory_.size());
    for (size_t i = 0; i < ranks.size(); ++i) {
      ranks[i] = split_.rank_of(inventory_.name(i));
      labels[i] = label_of(static_cast<int64_t>(i));
    }
    const Split::Choice choice = split_.choose(ranks, labels, classes_, prior);
    inventory_.filter([&](size_t i) { return choice.taken[i]; }, "on the other side of the split");
    return choice.description;
  }

  /// Downloads often lack an ending, or have one like ".jpg_large".
  bool is_unmarked_picture(const std::string& path, const PriorData& prior) const {
    return content_ == Content::images && !prior.rules_of_1_0 && !has_extension_of(content_, path) &&
           skip_reason(path, content_) == SkipReason::unread && holds_a_picture(inventory_.root / path);
  }

  /// A file that shares its stem with a sample goes with that, as a camera's raw file does with its JPEG.
  void leave_out(const StringList& files) {
    std::vector<uint64_t> stems(inventory_.size());
    for (size_t i = 0; i < stems.size(); ++i) stems[i] = (Key(0) / without_ending(inventory_.name(i))).bits();
    std::ranges::sort(stems);
    for (size_t i = 0; i < files.size(); ++i) {
      const bool twin = std::ranges::binary_search(stems, (Key(0) / without_ending(files[i])).bits());
      const SkipReason reason = twin ? SkipReason::companion : skip_reason(files[i], content_);
      inventory_.left_out.add_by_ending(files[i], reason);
      if (reason != SkipReason::companion)
        unused_in_.try_emplace(std::string(top_folder(files[i])), files[i]);
    }
  }

  /// There are none unless every file is in a folder.
  void find_classes(const PriorData& prior) {
    std::string_view loose;
    for (size_t i = 0; i < inventory_.size(); ++i) {
      const std::string_view folder = top_folder(inventory_.name(i));
      if (folder.empty()) {
        loose = inventory_.name(i);
      } else if (!labels_.contains(folder)) {
        labels_.emplace(folder, classes_.size());
        classes_.push_back(class_name(folder));
      }
    }
    if (loose.empty()) {
      if (!prior.rules_of_1_0 && !unlabelled_) check_other_folders();
      return;
    }
    if (classes_.empty()) return;
    const std::string cause = str(inventory_.root / loose, " is in no class's folder, so ", section_.key(),
                                  " has no labels. Move or exclude it to have them");
    if (validates_ && prior.known.contains("classes") && !prior.rules_of_1_0)
      throw InputError(cause, ", or set ", section_.key("labels"), "=false.");
    if (!unlabelled_) log::warn(cause, '.');
    classes_.clear();
    labels_.clear();
  }

  /// A folder without samples is no class. That must not happen because graft cannot read its files.
  void check_other_folders() {
    for (const fs::path& entry : list_folder(inventory_.root)) {
      const std::string name = entry.filename();
      if (labels_.contains(name) || is_hidden(name) || !fs::is_directory(entry)) continue;
      if (const auto unused = unused_in_.find(name); unused != unused_in_.end()) {
        section_.fail(
            "path", str("has the folder '", name, "', in which graft reads no file, such as ", unused->second,
                        ". Convert its files; if it is no class, put '", name, "/*' in ",
                        section_.key("exclude"), " or set ", section_.key("labels"), "=false."));
      }
      const bool filtered = !include_.empty() || !exclude_.empty();
      inventory_.left_out.add(name + '/', "that are folders without samples",
                              filtered ? SkipReason::chosen : SkipReason::foreign);
    }
  }

  Section section_;
  Content content_;
  bool validates_;
  fs::path path_;
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
  bool labelled_;
  bool unlabelled_;  ///< Labels are welcome, but it is no fault if there are none.
  Split split_;

  ClassNames classes_;
  std::map<std::string, int64_t, std::less<>> labels_;  ///< By the folder's name.
  std::map<std::string, std::string> unused_in_;        ///< By folder: a file that may be a sample.
};

}  // namespace

std::unique_ptr<Source> make_folder_source(const Section& section, const DataRole& role, Content content) {
  return std::make_unique<Folder>(section.own(), role, content);
}

}  // namespace graft::core
