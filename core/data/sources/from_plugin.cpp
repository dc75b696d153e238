// A plugin's data set: its files go through the host's decoders, and its listing gives the split.
#include <algorithm>

#include "base/error.h"
#include "base/system.h"
#include "data/sources/split.h"
#include "data/transforms/image_pipeline.h"
#include "plugin/source.h"

namespace graft::core {
namespace {

Content content_of_code(uint32_t code) {
  if (code == GRAFT_CONTENT_IMAGES) return Content::images;
  return code == GRAFT_CONTENT_AUDIO ? Content::audio : Content::tensors;
}

class FromPlugin : public Source {
 public:
  FromPlugin(const Component& component, const Section& section, const DataRole& role)
      : plugin_(component, section),
        content_(content_of_code(plugin_.content())),
        validates_(role.validates),
        unlabelled_(role.unlabelled) {
    if (plugin_.can_list()) split_.emplace(section.own(), role);
  }

  Content content() const override { return content_; }
  bool stores_numbers() const override { return !split_; }
  bool has_files() const override { return split_.has_value(); }
  bool is_fixed(const std::string& field) const override { return moving_ && !must_move(field); }
  bool must_move(const std::string& field) const override {
    return moving_ && std::ranges::count(*moving_, field) > 0;
  }

  Json open(const PriorData& prior) override {
    Json request = {{"cache", (cache_folder() / "sources").string()}};
    if (split_) request["split"] = split_->side();
    if (unlabelled_) request["unlabelled"] = 1;
    Json description = plugin_.open(validates_ ? prior.known : Json(), request);
    if (content_ != Content::tensors)
      description["content"] = content_ == Content::images ? "images" : "audio";
    if (description.contains("moves_with_image"))
      moving_ = description["moves_with_image"].get<std::vector<std::string>>();
    if (split_ && description["size"] > 0) take_side(*split_, description, prior);
    return description;
  }

  RawSample read(int64_t index, Key key) const override {
    RawSample sample{.fields = plugin_.get(own_index(index), key.bits())};
    if (content_ == Content::tensors) return sample;
    const std::string name = content_ == Content::images ? "image" : "audio";
    const auto entry = sample.fields.extract(name);
    const Array main = entry ? entry.mapped() : Array();
    const Shape& shape = main.shape();
    const bool has_bytes = entry && main.dtype() == DType::u8;
    if (has_bytes && shape.size() == 1) {
      sample.encoded.emplace(main.as<char>().begin(), main.as<char>().end());
    } else if (has_bytes && content_ == Content::images && shape.size() == 3 && main.size() > 0 &&
               (shape[0] == 1 || shape[0] == 3)) {
      sample.image = from_planes(main.as<uint8_t>().data(), {shape[2], shape[1]}, shape[0]);
    } else {
      throw Error("the source must give '", name, "' as its content says, but ", name_of(index),
                  entry ? str(" has ", dtype_name(main.dtype()), shape_text(shape)) : " has none");
    }
    return sample;
  }

  std::string title_of(int64_t index) const override {
    const std::string name = plugin_.names(own_index(index)).name;
    return name.empty() ? Source::name_of(index) : name;
  }

  std::string name_of(int64_t index) const override {
    const auto [name, place] = plugin_.names(own_index(index));
    if (place.empty() || name == place) return name.empty() ? Source::name_of(index) : name;
    return name.empty() ? place : str(place, ": ", name);
  }

  std::string entry_name(size_t entry) const override { return name_of(static_cast<int64_t>(entry)); }

  int64_t label_of(int64_t index) const override {
    return labels_.size() == 0 ? -1 : labels_.as<int64_t>()[static_cast<size_t>(own_index(index))];
  }

 private:
  int64_t own_index(int64_t index) const {
    return chosen_.empty() ? index : chosen_[static_cast<size_t>(index)];
  }

  void take_side(const Split& split, Json& description, const PriorData& prior) {
    const PluginSource::Listing listing = plugin_.list(description["size"]);
    const std::span<const uint64_t> keys = listing.keys.as<uint64_t>();
    const ClassNames classes = description.value("classes", ClassNames());
    labels_ = listing.labels;
    if (std::ranges::any_of(labels_.as<int64_t>(),
                            [&](int64_t label) { return label >= std::ssize(classes); }))
      throw Error("the source lists a label that is past its ", classes.size(), " \"classes\"");
    for (const std::string& file : listing.left_out)
      inventory_.left_out.add_by_ending(file, skip_reason(file, content_));

    split.check_options(listing.divided);
    if (split.side() != "all" && !listing.divided) {
      std::vector<uint64_t> ranks(keys.size());
      std::ranges::transform(keys, ranks.begin(), [&](uint64_t key) { return split.rank_of(key); });
      const Split::Choice choice =
          split.choose(ranks, labels_.as<int64_t>(), classes, {.split = prior.split});
      for (size_t i = 0; i < keys.size(); ++i) {
        if (choice.taken[i]) chosen_.push_back(static_cast<int64_t>(i));
      }
      description.update(choice.description);
      description["size"] = chosen_.size();
    }

    std::vector<Key> class_keys;
    class_keys.reserve(classes.size());
    for (const std::string& name : classes) class_keys.push_back(Key(0) / name);
    for (int64_t index = 0, size = description["size"]; index < size; ++index) {
      const auto own = static_cast<size_t>(own_index(index));
      const int64_t label = label_of(index);
      inventory_.use_row(keys[own], label < 0 ? 0 : class_keys[static_cast<size_t>(label)].bits(),
                         listing.identities.as<uint64_t>()[own]);
    }
  }

  PluginSource plugin_;
  Content content_;
  bool validates_;
  bool unlabelled_;
  std::optional<Split> split_;
  std::optional<std::vector<std::string>> moving_;  ///< If the plugin names them.
  std::vector<int64_t> chosen_;                     ///< The plugin's indices on this side, unless it has all.
  Array labels_;                                    ///< By the plugin's index.
};

}  // namespace

std::unique_ptr<Source> make_plugin_source(const Component& component, const Section& section,
                                           const DataRole& role) {
  return std::make_unique<FromPlugin>(component, section, role);
}

}  // namespace graft::core
