// image_folder and audio_folder: loose files, flat or with a folder for each class.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "data/file_list.h"
#include "data/source.h"
#include "data/sources/path.h"

namespace graft::core {
namespace {

std::string_view top_folder(std::string_view path) {
  const size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : path.substr(0, slash);
}

class Folder : public Source {
 public:
  Folder(const Section& section, Content content)
      : section_(section),
        content_(content),
        root_(section.path("path", true, "The folder, which is searched recursively.")),
        include_(section.texts("include",
                               "Use only files whose name or relative path fits one of these patterns.")),
        exclude_(section.texts("exclude",
                               "Leave out files whose name or relative path fits one of these patterns.")),
        labelled_(section.flag("labels", true, "Take the top-level folders as classes.")),
        split_(section.choice("split", {"all", "train", "val"},
                              "Which side of a seeded split of the files to use.")),
        val_share_(
            section.real("val_share", 0.1, {0, 1, true, true}, "The share of the files on the val side.")),
        split_seed_(section.integer("split_seed", 0, Range::at_least(0), "The seed of that split.")) {}

  Content content() const override { return content_; }

  Json open(const Json& training) override {
    require_path(section_, root_);
    files_ = list_files(root_, [&](const std::string& path) {
      return has_extension_of(content_, path) && (include_.empty() || fits(include_, path)) &&
             !fits(exclude_, path);
    });
    if (files_.size() == 0) {
      section_.fail(
          "path",
          str("is ", root_, ", which has no ", content_ == Content::images ? "image" : "audio", " files",
              include_.empty() && exclude_.empty() ? "." : " that pass include and exclude."));
    }
    const std::vector<std::string> own_classes = labelled_ ? find_classes() : std::vector<std::string>();
    const std::vector<std::string> names = training.contains("classes") && !own_classes.empty()
                                               ? training["classes"].get<std::vector<std::string>>()
                                               : own_classes;
    for (size_t label = 0; label < names.size(); ++label) labels_.emplace(names[label], label);
    for (const std::string& name : own_classes) {
      if (!labels_.contains(name)) {
        section_.fail("path", str("has the class '", name,
                                  "', which the training data lacks. If the folders are no classes, set ",
                                  section_.key("labels"), "=false."));
      }
    }
    if (split_ != "all") keep_one_side();

    Json description = {{"size", files_.size()}};
    if (!names.empty()) description["classes"] = names;
    return description;
  }

  RawSample read(int64_t index, Key /*key*/) const override {
    RawSample sample{.encoded = read_file(name_of(index))};
    if (!labels_.empty()) {
      sample.fields["label"] =
          scalar_array(labels_.find(top_folder(files_[static_cast<size_t>(index)]))->second);
    }
    return sample;
  }

  std::string name_of(int64_t index) const override { return root_ / files_[static_cast<size_t>(index)]; }

 private:
  static bool fits(const std::vector<std::string>& patterns, const std::string& path) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return matches(pattern, path) || matches(pattern, path.substr(path.rfind('/') + 1));
    });
  }

  /// None unless every file is in a folder.
  std::vector<std::string> find_classes() const {
    std::vector<std::string> classes;
    std::string_view loose;
    for (size_t i = 0; i < files_.size(); ++i) {
      const std::string_view folder = top_folder(files_[i]);
      if (folder.empty()) {
        loose = files_[i];
      } else if (classes.empty() || classes.back() != folder) {
        classes.emplace_back(folder);
      }
    }
    if (loose.empty()) return classes;
    if (!classes.empty()) {
      log::warn(root_ / loose, " is in no class's folder, so ", section_.key(),
                " has no labels. Move or exclude it to have them.");
    }
    return {};
  }

  /// Files are ranked by a hash of their path, so adding some moves few others across.
  void keep_one_side() {
    const size_t count = files_.size();
    if (count < 2) section_.fail("split", "needs at least two files.");
    const auto held_out = std::clamp<size_t>(
        static_cast<size_t>(std::llround(val_share_ * static_cast<double>(count))), 1, count - 1);
    std::vector<uint64_t> ranks(count);
    for (size_t i = 0; i < count; ++i)
      ranks[i] = (Key(static_cast<uint64_t>(split_seed_)) / "split" / files_[i]).bits();
    std::vector<uint64_t> sorted = ranks;
    std::ranges::nth_element(sorted, sorted.begin() + static_cast<ptrdiff_t>(held_out));

    StringList kept;
    for (size_t i = 0; i < count; ++i) {
      if ((ranks[i] < sorted[held_out]) == (split_ == "val")) kept.add(files_[i]);
    }
    files_ = std::move(kept);
  }

  Section section_;
  Content content_;
  fs::path root_;
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
  bool labelled_;
  std::string split_;
  double val_share_;
  int64_t split_seed_;

  StringList files_;
  std::map<std::string, int64_t, std::less<>> labels_;
};

}  // namespace

std::unique_ptr<Source> make_folder_source(const Section& section, Content content) {
  return std::make_unique<Folder>(section.own(), content);
}

}  // namespace graft::core
