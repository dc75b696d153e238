// Where samples come from. A source finds and reads them; Dataset decodes and transforms them.
#pragma once

#include "audio/audio.h"
#include "base/random.h"
#include "base/text.h"
#include "config/config.h"
#include "data/classes.h"
#include "data/sources/inventory.h"
#include "image/image.h"
#include "plugin/registry.h"

namespace graft::core {

class AudioPipeline;
class ImagePipeline;

/// A sample as it is stored. It has at most one of `encoded`, `image` and `audio`.
struct RawSample {
  std::optional<std::string> encoded;  ///< The bytes of an image or audio file.
  std::optional<Image> image;
  std::optional<Audio> audio;
  Arrays fields;  ///< Passed on as they are, like "label".
};

/// Which of a config's two data sets a source is for.
struct DataRole {
  bool validates = false;
  /// The other data set's section, if it has the same kind of source.
  std::optional<Section> other;
  bool unlabelled = false;  ///< It is for predictions, so targets may be absent.
};

/// What a source must stay consistent with: the training data, or the data of the resumed run.
struct PriorData {
  /// The description of the training data: for validation data, and for the data of a run that goes on.
  Json known = Json::object();
  /// The "split.*" members of a description whose split must be kept.
  Json split = Json::object();
  /// For a run that 1.0.0 began: the samples are chosen as they were then.
  bool rules_of_1_0 = false;
  /// The weights do not say which split they were trained on.
  bool has_bare_weights = false;
};

/// The constructor only reads options, so that a config can be checked without its data.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual Content content() const = 0;
  /// Whether its "image" may be of floats, to which no default transform applies.
  virtual bool may_hold_floats() const { return false; }
  /// Whether its labels are numbers that the data holds, and not places in a sorted listing.
  virtual bool stores_numbers() const { return true; }
  /// Whether a field of a picture's size is to stay as it is while the picture is moved.
  virtual bool is_fixed(const std::string& /*field*/) const { return false; }
  /// Whether a field that does not have the picture's size makes a bad sample.
  virtual bool must_move(const std::string& /*field*/) const { return false; }
  /// Whether its samples are files, or rows, each of which may prove unreadable.
  virtual bool has_files() const { return false; }
  /// False if it only describes batches that come from elsewhere.
  virtual bool has_samples() const { return true; }
  /// Tells a source that makes its samples what the transforms will ask for. Either may be null.
  virtual void expect(const ImagePipeline* /*images*/, const AudioPipeline* /*audio*/) {}

  /// Finds the data and returns what it knows of its description (abi/components.h): "size" at
  /// least. "classes" are its own, in the order of its labels.
  virtual Json open(const PriorData& prior) = 0;
  /// Threads may call it at the same time. A bad sample is an InputError that names it.
  virtual RawSample read(int64_t index, Key key) const = 0;
  /// For messages: a file's path, where there is one.
  virtual std::string name_of(int64_t index) const { return str("sample ", index); }
  /// For a table of predictions: what the user calls the sample.
  virtual std::string title_of(int64_t index) const { return name_of(index); }
  /// For messages: an entry of the inventory.
  virtual std::string entry_name(size_t entry) const { return inventory_.path(entry); }
  /// The label of a sample, if that is known without reading it; else -1.
  virtual int64_t label_of(int64_t /*index*/) const { return -1; }

  const Inventory& inventory() const { return inventory_; }

 protected:
  Inventory inventory_;
};

inline constexpr const char* source_help = "The kind of data set: one of graft's, or a plugin's.";

/// The source that `section.source` names: one of the host's, or a plugin's.
std::unique_ptr<Source> make_source(const Section& section, Registry& registry, const DataRole& role);

/// The names of the host's own sources.
std::vector<std::string> built_in_sources();

/// Whether the name ends, in any case, as those of files with such content do.
bool has_extension_of(Content content, std::string_view name);

/// Whether a source takes a file of this name for a picture, or a clip.
bool names_a_sample(Content content, std::string_view name, const PriorData& prior);

/// What a file holds, by its first bytes; failing that, by the reader that can say best what is
/// wrong with it.
Content content_of(const fs::path& path);

/// Whether the run is one of 1.0.0 whose classes have no names, perhaps since the file of them was faulty.
bool keeps_numbers(const PriorData& prior);

/// The option `split` of a data set that comes as `train` and `test`: whether it is `test`. By default,
/// validation data is the part that the training data is not.
bool reads_test_part(const Section& section, const DataRole& role, const std::string& help);

// Each reads the options of its own section.
std::unique_ptr<Source> make_cifar10(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_external(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_folder_source(const Section& section, const DataRole& role, Content content);
std::unique_ptr<Source> make_idx(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_synthetic(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_tar(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_tensors(const Section& section, const DataRole& role);
std::unique_ptr<Source> make_plugin_source(const Component& component, const Section& section,
                                           const DataRole& role);

fs::path fetch_program();
/// Runs it. If that fails, the InputError says that `what` could not be fetched.
void run_fetch(std::vector<std::string> arguments, const std::string& what);

/// The folder of a catalogue entry in the cache. Its first use fetches it.
fs::path catalogued(const std::string& name);

/// Recipes name a usual place for their data, so this is the first error that many users meet.
inline void require_path(const Section& section, const fs::path& path) {
  std::error_code unreadable;  // Reading it will say why.
  if (fs::exists(path, unreadable) || unreadable) return;
  section.fail(
      "path", str("is ", path, ", which does not exist. Name the data with ", section.key("path"), "=PATH."));
}

}  // namespace graft::core
