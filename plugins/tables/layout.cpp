#include "layout.h"

namespace tables {
namespace {

const std::vector<std::string> field_types{"image", "mask", "audio", "class", "number", "text"};

/// The usual names of fields imply their types. It is "" for another name without one.
std::string read_type(FieldOptions& options) {
  std::vector<std::string> choices = field_types;
  choices.insert(choices.begin(), "auto");
  std::string type = options.choice(
      "type", choices, "What the field holds; auto goes by the names image, mask, audio, label and text.");
  if (type != "auto") return type;
  if (options.name() == "label") return "class";
  return std::ranges::count(field_types, options.name()) > 0 ? options.name() : "";
}

std::unique_ptr<Field> make_field(FieldOptions& options, const std::string& type,
                                  std::vector<std::string> columns, std::string suffix) {
  if (type == "class") return make_class_field(options, std::move(columns));
  if (type == "number") return make_number_field(options, std::move(columns));
  if (columns.size() > 1)
    throw InputError(options.key("column"), " names several, but a field of type ", type, " has one.");
  if (type == "text") return make_text_field(options, std::move(columns));
  if (type == "mask") return make_mask_field(options, std::move(columns), std::move(suffix));
  return make_media_field(options, std::move(columns), std::move(suffix), type);
}

PlacedField read_field(FieldOptions& options, Origin origin) {
  PlacedField placed{.type = read_type(options)};
  std::vector<std::string> columns;
  if (origin == Origin::columns) {
    columns = options.texts("column",
                            "Its column, by default the field's name. Numbers and classes may have several.");
    placed.suffix =
        options.text("suffix", "", "For files: what the names in the table lack at their end, such as .jpg.");
  } else {
    const char* help = "Its folder, which is searched recursively. With `path`, it starts there.";
    placed.folder = origin == Origin::folders ? options.path("folder", false, help)
                                              : options.text("folder", options.name(), help);
    placed.suffix = options.text(
        "suffix", "", "What its files' stems have at their end and the others' lack, such as _mask.");
  }
  if (columns.empty()) columns = {options.name()};
  if (!placed.type.empty())
    placed.field = make_field(options, placed.type, columns, origin == Origin::columns ? placed.suffix : "");
  return placed;
}

/// Without a field, as under `graft plugins`, the options of all types are declared.
void declare_all(const graft::Options& section, Origin origin) {
  FieldOptions options(section, "<name>");
  read_field(options, origin == Origin::columns ? origin : Origin::folders_below_path);
  for (const char* type : {"mask", "class", "number", "text"}) make_field(options, type, {""}, "");
}

}  // namespace

Layout::Layout(const graft::Options& options, Origin origin) {
  const std::vector<std::string> names =
      options.names("fields", "The fields of a sample, by the names that the model knows.");
  if (names.empty()) declare_all(options, origin);
  for (const std::string& name : names) {
    FieldOptions own(options, name);
    PlacedField& placed = fields.emplace_back(read_field(own, origin));
    if (!placed.field)
      throw InputError("fields.", name, " needs a `type`: one of ", listed(field_types), '.');
    placed.first = columns.size();
    for (const std::string& column : placed.field->columns) {
      columns.push_back(
          {.name = column, .key = own.key("column"), .may_be_cut_off = placed.field->has_empty_value()});
    }
    options_read.push_back({name, own.read_so_far()});
  }
  const PlacedField* first = main();
  for (const PlacedField& placed : fields) {
    if (placed.has_files() && &placed != first &&
        (first == nullptr || first->type != "image" || placed.type == "audio")) {
      throw InputError(
          "fields.", placed.field->name, " is of type ", placed.type,
          placed.type == "audio"
              ? ", but a sample has pictures or a clip, and not both."
              : ", so there must be a field called 'image': the picture that the model is given.");
    }
  }
  if (origin != Origin::columns) return;
  const std::string split = options.text(
      "split_column", "split", "The column that says train, val or test, if there is one; 'none' uses none.");
  options_read.push_back(split);
  if (split == "none") return;
  split_column = columns.size();
  columns.push_back({.name = split, .key = "split_column", .required = split != "split"});
}

const PlacedField* Layout::main() const {
  const auto found = std::ranges::find_if(fields, [](const PlacedField& placed) {
    return placed.field->name == placed.type && (placed.type == "image" || placed.type == "audio");
  });
  return found == fields.end() ? nullptr : &*found;
}

void Layout::make_targets_optional() {
  const PlacedField* kept = main();
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].required = kept != nullptr && i == kept->first;
    columns[i].may_be_cut_off = kept != nullptr;
  }
  for (const PlacedField& placed : fields) placed.field->may_be_empty = &placed != kept;
  is_for_predictions = true;
  options_read.push_back("unlabelled");
}

}  // namespace tables
