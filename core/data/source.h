// Where samples come from. A source finds and reads them; Dataset decodes and transforms them.
#pragma once

#include "base/random.h"
#include "config/config.h"
#include "io/audio.h"
#include "io/image.h"
#include "plugin/registry.h"

namespace graft::core {

/// Which transforms apply to a source's samples.
enum class Content : uint8_t { images, audio, tensors };

/// A sample as it is stored. It has at most one of `encoded`, `image` and `audio`.
struct RawSample {
  std::optional<std::string> encoded;  ///< The bytes of an image or audio file.
  std::optional<Image> image;
  std::optional<Audio> audio;
  Arrays fields;  ///< Passed on as they are, like "label".
};

/// The constructor only reads options, so that a config can be checked without its data.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual Content content() const = 0;
  /// Finds the data and returns what it knows of its description (abi/components.h): "size" at
  /// least. Validation data is given that of the training data, so that labels and tokens agree.
  virtual Json open(const Json& training) = 0;
  /// Threads may call it at the same time. A bad sample is an InputError that names it.
  virtual RawSample read(int64_t index, Key key) const = 0;
  /// For messages: a file's path, where there is one.
  virtual std::string name_of(int64_t index) const { return str("sample ", index); }
};

/// The source that `section.source` names: one of the host's, or a plugin's.
std::unique_ptr<Source> make_source(const Section& section, Registry& registry);

/// The names of the host's own sources.
std::vector<std::string> built_in_sources();

/// "0", "1", ..., for classes that have no names.
std::vector<std::string> numbered_classes(int64_t count);

/// The lines of a file that are not blank, trimmed; none if there is no such file.
std::vector<std::string> read_class_names(const fs::path& path);

/// Whether the name ends, in any case, as those of files with such content do.
bool has_extension_of(Content content, std::string_view name);

/// What a file holds, by its first bytes; failing that, by the reader that can say best what is
/// wrong with it.
Content content_of(const fs::path& path);

// Each reads the options of its own section.
std::unique_ptr<Source> make_cifar10(const Section& section);
std::unique_ptr<Source> make_folder_source(const Section& section, Content content);
std::unique_ptr<Source> make_idx(const Section& section);
std::unique_ptr<Source> make_synthetic(const Section& section);
std::unique_ptr<Source> make_tar(const Section& section);
std::unique_ptr<Source> make_tensors(const Section& section);

}  // namespace graft::core
