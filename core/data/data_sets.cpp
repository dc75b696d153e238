#include "data/data_sets.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "data/file_changes.h"
#include "data/source_options.h"
#include "data/sources/split.h"

namespace graft::core {
namespace {

/// A member of the description of a run's data. It is 1, or absent, if release 1.0.0 began the run.
constexpr const char* rules_key = "rules";
constexpr int current_rules = 2;

std::vector<uint64_t> sorted_identities(const Inventory& files) {
  std::vector<uint64_t> identities(files.size());
  for (size_t i = 0; i < files.size(); ++i) identities[i] = files.identity(i);
  std::ranges::sort(identities);
  return identities;
}

/// The preprocessing that comes with the weights, merged over what the config assumes for them.
InheritedOptions over_assumed(const Section& assumed, InheritedOptions transforms) {
  if (!assumed.present()) return transforms;
  Json image = ImagePipeline(assumed).fixed_options();
  image.update(transforms.values.value("image", Json::object()));
  transforms.values["image"] = image;
  return transforms;
}

}  // namespace

DataSets::DataSets(const Section& data, Registry& registry, DataHistory history)
    : loader(data),
      section_(data),
      registry_(&registry),
      history_(std::move(history)),
      // A run stays as it was launched, and 1.0.0 allowed an overlap.
      allow_overlap_(data.flag("allow_overlap", has_rules_of_1_0(history_.description),
                               "Let data.val have some of the files of data.train.")),
      allow_changes_(
          data.flag("allow_changes", false,
                    "Resume although files may have changed their class or their side of the split.")) {
  const InheritedOptions given = over_assumed(data["assumed"], history_.transforms);
  if (data["train"].present()) train_.emplace(data["train"], registry, role_of(false), given);
  if (!data["val"].present()) return;

  InheritedOptions followed{train_ ? train_->fixed_transforms() : Json::object(), data.key("train"), !train_};
  // For inference, the weights' own preprocessing takes precedence over a random training crop.
  const Json::json_pointer size("/image/size");
  if (!history_.trains && followed.values.contains(size) && history_.transforms.values.contains(size) &&
      followed.values[size] == history_.transforms.values[size] && train_ && train_->crops_at_random()) {
    for (const char* key : {"resize", "pad", "crop"}) followed.values["image"].erase(key);
    Json image = history_.transforms.values["image"];
    image.update(followed.values["image"]);
    followed.values["image"] = image;
  }
  if (followed.values.empty()) followed = given;
  if (history_.whole_val_clips && followed.values.contains("audio")) {
    followed.values["audio"]["length"] = 0;
    followed.saved = true;
  }
  val_.emplace(data["val"], registry, role_of(true), followed);
}

void DataSets::use_transforms(const DataTransforms& transforms) {
  if (train_) train_->use_transforms(transforms.train);
  if (val_) val_->use_transforms(transforms.val);
  val_transforms_ = transforms.val;
}

DataRole DataSets::role_of(bool validates) const {
  const Section own = section_[validates ? "val" : "train"];
  const Section other = section_[validates ? "train" : "val"];
  const auto source = [](const Section& section) {
    return section.has("source") ? section.text("source", Section::required, source_help) : "";
  };
  if (source(own) != source(other)) return {validates, std::nullopt};
  return {validates, other.own()};
}

bool DataSets::is_replaced(const std::string& set) const {
  const Section now = section_[set].own();
  Json before = history_.config.value(set, Json::object());
  if (before.is_object() && !before.empty() && !before.contains("source")) {  // It has inherited the rest.
    const Json own = std::exchange(before, history_.config.value("train", Json::object()));
    before.update(own);
  }
  const auto differs = [&](const char* key) {
    const Json then = before.is_object() ? before.value(key, Json::array()) : Json::array();
    if (!now.has(key)) return !then.empty();
    const Option::Type type = std::string_view(key) == "path" ? Option::Type::path : Option::Type::text;
    const Json value = Option{.type = type, .list = true}.parse(*now.raw(key), now.key(key));
    return value != (then.is_array() ? then : Json::array({then}));
  };
  return std::ranges::any_of(std::array{"source", "path", "dataset", "include", "exclude"}, differs);
}

PriorData DataSets::prior_for(bool validates) const {
  const Json& run = history_.description;
  PriorData prior{.split = history_.weights_split,
                  .rules_of_1_0 = has_rules_of_1_0(run),
                  .has_bare_weights = history_.has_bare_weights};
  if (run.is_object()) {
    prior.known = run;
    prior.split = split_of(run);
    // 1.0.0 kept no boundary. The same number of files gives the same one.
    const Json trained = history_.config.value("train", Json::object());
    if (prior.split.empty() && prior.rules_of_1_0 && !allow_changes_ && !trained.contains("limit") &&
        trained.value("split", "all") == "train")
      prior.split["split.trained"] = run.at("size");
  }
  if (!validates) return prior;
  if (train_ && train_->is_open()) {
    prior.known = train_->description();
    const std::optional<Section> train = role_of(true).other;
    prior.split =
        train && are_one_split(section_["val"].own(), *train) ? split_of(prior.known) : Json::object();
  }
  // Other data than the run's is read by today's rules, unless it may be the run's own after a move.
  if (prior.rules_of_1_0 && prior.split.empty() && is_replaced("val") && !is_replaced("train"))
    prior.rules_of_1_0 = false;
  return prior;
}

ClassMap DataSets::number_classes(const ClassNames& own, bool stores_numbers) const {
  const ClassNames& stated = history_.class_names;
  const ClassNames& of_weights = history_.weights_classes;
  if (history_.description.is_object()) {
    // A run's classes keep their numbers, and new ones follow them.
    ClassNames known = history_.description.value("classes", ClassNames());
    if (own.empty()) return {};
    if (std::optional<ClassMap> matched = match_classes(own, stores_numbers, known)) return *matched;
    std::ranges::copy(unknown_classes(own, known), std::back_inserter(known));
    return {known, find_classes(own, known)};
  }
  if (own.empty()) return {stated.empty() ? of_weights : stated, {}};

  if (!stated.empty()) {
    if (std::optional<ClassMap> matched = match_classes(own, false, stated)) return *matched;
  }
  if (std::optional<ClassMap> matched =
          match_classes(own, stores_numbers && own.size() < of_weights.size(), of_weights))
    return *matched;
  // Names that the data has none of are new names for its classes, in their order.
  const ClassNames unknown = unknown_classes(own, stated);
  if (stated.empty() || (unknown.size() == own.size() && own.size() == stated.size())) return {own, {}};
  throw InputError("the data has the class '", unknown.at(0),
                   "', which model.class_names lacks. List all its ", own.size(),
                   " classes there, in any order.");
}

void DataSets::report_skipped(const Dataset& data, const PriorData& prior) const {
  const Inventory& files = data.inventory();
  const std::string text =
      files.left_out.text({SkipReason::companion, SkipReason::foreign, SkipReason::unread});
  if (tolerant_) return;
  if (!text.empty()) log::info("left out of ", data.key(), ": ", text);
  if (prior.rules_of_1_0 || loader.max_bad_share >= 1) return;
  const int64_t unread = files.left_out.count(SkipReason::unread);
  if (files.samples_found > 0 &&
      static_cast<double>(unread) >
          loader.max_bad_share * static_cast<double>(unread + files.samples_found)) {
    data.section().fail(
        "path",
        str("has ", with_commas(files.samples_found), " samples, and files that graft does not read: ",
            files.left_out.text({SkipReason::unread}), ". That is past data.max_bad_share (",
            loader.max_bad_share, "). Convert or exclude them, or raise it."));
  }
  data.require_every_class();
}

const Dataset& DataSets::train() {
  if (!train_)
    throw InputError("the config lacks data.train, the data to train on; try data.train.source=synthetic");
  Dataset& data = *train_;
  if (data.is_open()) return data;
  const PriorData prior = prior_for(false);
  data.open(prior, std::bind_front(&DataSets::number_classes, this));
  data.note(rules_key, prior.rules_of_1_0 ? 1 : current_rules);
  report_skipped(data, prior);
  data.count_classes();
  if (loader.balance) data.balance_classes();
  return data;
}

const Dataset& DataSets::val() {
  if (!val_) throw InputError("the config lacks data.val, the data to validate on");
  Dataset& data = *val_;
  if (data.is_open()) return data;
  const bool has_run = history_.description.is_object();
  if (train_ && !has_run) train();
  const PriorData prior = prior_for(true);
  data.open(prior, train_ || has_run ? ClassRule() : std::bind_front(&DataSets::number_classes, this));
  report_skipped(data, prior);
  if (data.description().contains("split.share") && !prior.rules_of_1_0) check_held_out(data, prior);
  check_overlap(data);
  for (const char* key : {"shape.image", "mean", "std", "sample_rate"}) {
    const Json& own = data.description();
    if (own.contains(key) && prior.known.contains(key) && own[key] != prior.known[key]) {
      log::warn("data.val has ", key, ' ', own[key], ", but the training data has ", prior.known[key], '.');
    }
  }
  return data;
}

const Dataset* DataSets::for_inference() const {
  if (val_) return &*val_;
  return train_ ? &*train_ : nullptr;
}

const Dataset& DataSets::for_prediction(const fs::path& input, std::string_view source) {
  const Dataset* like = for_inference();
  if (like == nullptr) throw InputError("the config has no data, so nothing says how to prepare ", input);
  Json known = history_.description;
  if (!known.is_object()) known = (train_ ? train() : val()).description();
  known = untransformed(known);
  known.erase("classes");
  known.erase("multi_label");

  InheritedOptions transforms{transforms_of(Json::object(), known), like->key(), false};
  if (const std::optional<ImagePipeline>& images = like->image_pipeline()) {
    Json& image = transforms.values["image"] = images->fixed_options();
    Json fitted = known.contains("mean") ? images->fixed_options(known) : image;
    for (const char* key : {"channels", "mean", "std"}) {
      if (image.contains(key)) fitted.erase(key);
    }
    image.update(fitted);
    if (!source.empty()) image.erase("box");  // It is for the run's own pictures.
  }
  if (const std::optional<AudioPipeline>& audio = like->audio_pipeline()) {
    transforms.values["audio"] = audio->fixed_options();
    transforms.values["audio"]["rate"] = known.at("sample_rate");
  }

  const char* set = val_ ? "val" : "train";
  Node options = source.empty() ? source_options(*section_.raw(set)) : Node{.kind = Node::Kind::map};
  Json place = {{"path", normal_path(input).string()}};
  if (!source.empty()) place["source"] = source;
  if (source == "tar" && like->audio_pipeline()) place["content"] = "audio";
  merge(options, tree_of(place, "--input"));
  Config& config = input_configs_.emplace_back(nested(section_.key(set), std::move(options)));
  Dataset& data = inputs_.emplace_back(config.root()["data"][set], *registry_,
                                       DataRole{.validates = true, .unlabelled = true}, transforms);
  data.use_transforms(val_transforms_);
  data.open({.known = known},
            [](const ClassNames& own, bool /*stores_numbers*/) { return ClassMap{own, {}}; });
  return data;
}

void DataSets::check_held_out(const Dataset& val, const PriorData& prior) const {
  if (!train_) return;
  const Section train = section_["train"].own();
  const Section own = section_["val"].own();
  const bool has_run = history_.description.is_object();
  const bool is_other = own.has("path") ? !are_one_split(own, train) : history_.val_has_own_data;
  const bool has_moved = has_run && std::ranges::any_of(places_of(train), [](const fs::path& place) {
                           return !fs::exists(place);
                         });
  if (is_other && !has_moved &&
      (history_.val_has_own_data || (has_run && prior.known.contains("split.share") && is_replaced("val")))) {
    own.fail(
        "split",
        str("is val, which would take only ", with_commas(val.size()),
            " of the samples of data that is not the training data. ",
            "To use them all, set data.val.split=all; if it is the same data, name it in data.train too."));
  }

  // A row that has changed its class is measured against another boundary.
  if (!history_.fingerprints || is_other || allow_overlap_ || !val.inventory().has_rows()) return;
  const std::optional<size_t> trained = val.inventory().first_row_among(history_.fingerprints()["train"]);
  if (!trained) return;
  throw InputError("the data has changed, and data.val now has rows that the model was trained on, such as ",
                   val.source().entry_name(*trained), ". Restore it, or set data.allow_overlap=true.");
}

void DataSets::check_overlap(const Dataset& val) {
  const Inventory& held_out = val.inventory();
  if (!train_ || held_out.size() == 0) return;
  std::vector<uint64_t> trained;
  if (train_->is_open()) {
    trained = sorted_identities(train_->inventory());
  } else if (const Section section = section_["train"];
             section.own().has("path") || train_->source().has_files()) {
    try {
      const std::unique_ptr<Source> source = make_source(section, *registry_, role_of(false));
      source->open(prior_for(false));
      trained = sorted_identities(source->inventory());
    } catch (const InputError& error) {
      log::debug("data.val is not compared with data.train: ", error.what());  // A checkpoint stands alone.
    }
  }
  if (trained == sorted_identities(held_out)) return;

  std::vector<size_t> shared;
  for (size_t i = 0; i < held_out.size(); ++i) {
    if (std::ranges::binary_search(trained, held_out.identity(i))) shared.push_back(i);
  }
  if (shared.empty()) return;
  const std::string overlap =
      str(with_commas(std::ssize(shared)), " of the ", held_out.size(),
          " files of data.val are also in data.train, such as ", val.source().entry_name(shared[0]),
          ", so its scores would flatter the model.");
  if (!allow_overlap_) {
    throw InputError(overlap, " Keep the two apart, as one split with one val_share does, or set ",
                     "data.allow_overlap=true.");
  }
  log::warn(overlap);
}

std::string DataSets::val_hash() {
  if (!has_val()) return "";
  std::string identity = to_text({val().description(), val().fixed_transforms()});
  if (const Arrays& files = fingerprints(); files.contains("val"))
    identity.append(files.at("val").as<char>().data(), files.at("val").bytes());
  return hash_of(identity);
}

const Arrays& DataSets::fingerprints() {
  if (fingerprints_) return *fingerprints_;
  Arrays tables;
  if (train().inventory().size() > 0) tables["train"] = train().inventory().fingerprints();
  if (has_val() && val().inventory().size() > 0) tables["val"] = val().inventory().fingerprints();
  return fingerprints_.emplace(std::move(tables));
}

void DataSets::check_changes(const Arrays& before) {
  std::set<std::string> replaced;
  for (const char* set : {"train", "val"}) {
    if (is_replaced(set)) replaced.insert(set);
  }
  const FileChanges files = compare_files(before, fingerprints(), replaced);
  std::string danger = files.danger;
  // This run keeps its split, but its scores would be of other files, and a new run on the folder would
  // hold out some that this one has trained on.
  if (danger.empty() && files.grown && train().description().contains("split.share"))
    danger = files.summary + ", which changes the split (the earlier files would keep their sides)";

  // A source's own members, such as a vocabulary, give the numbers in a batch their meaning.
  std::vector<std::string> changed;
  const Json found = differences(history_.description, train().description());
  for (const auto& [key, change] : found.items()) {
    if (change["from"].is_null() || key.starts_with("split.") || key.starts_with("untransformed.") ||
        key.starts_with("path."))
      continue;
    changed.push_back(key);
    const bool follows_config = key == "size" || key == "classes" || key == "class_counts" || key == "mean" ||
                                key == "std" || key == "sample_rate" || key.starts_with("shape.") ||
                                key.starts_with("mel.");
    if (!follows_config && !change["from"].is_number() && danger.empty())
      danger = str("the training data's '", key, "' is another");
  }
  if (!danger.empty() && !allow_changes_) {
    throw InputError("cannot resume, because the data has changed: ", danger,
                     ". Restore it, or set data.allow_changes=true to go on all the same.");
  }
  if (!files.summary.empty()) log::warn("since the checkpoint, ", files.summary, '.');
  if (!changed.empty()) log::warn("the training data differs from the checkpoint's in: ", join(changed), '.');
}

Json transforms_of(const Json& config, const Json& description) {
  Config data(tree_of(config, "the run's config"));
  const Section train = data.root()["train"];
  const Section val = data.root()["val"];
  const std::string source = train.text("source", "", source_help);
  const bool built_in =
      source.empty() || description.contains("content") || std::ranges::count(built_in_sources(), source) > 0;
  Json transforms = Json::object();
  if (description.contains("mean") && description.value("shape.image", Shape()).size() == 3) {
    // The options of a plugin that prepares its own pictures only look like the transforms' own.
    Config none(Node{.kind = Node::Kind::map});
    const ImagePipeline trained(built_in ? train : none.root());
    const ImagePipeline validated(built_in ? val : none.root(),
                                  {trained.fixed_options(), "data.train", false});
    const Shape shape = description["shape.image"];
    const bool same_size = validated.size() == trained.size() || validated.size() == Size{shape[2], shape[1]};
    transforms["image"] = (same_size ? validated : trained).fixed_options(description);
  }
  if (description.contains("sample_rate") && built_in && source != "tensors") {
    transforms["audio"] = AudioPipeline(source.empty() ? val : train).fixed_options();
    transforms["audio"]["rate"] = description["sample_rate"];
  }
  return transforms;
}

bool has_rules_of_1_0(const Json& description) {
  return description.is_object() && description.value(rules_key, 1) == 1;
}

Json split_of(const Json& description) {
  Json split = Json::object();
  for (const auto& [key, value] : description.items()) {
    if (key.starts_with("split.")) split[key] = value;
  }
  return split;
}

}  // namespace graft::core
