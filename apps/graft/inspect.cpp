#include "command.h"
#include "output_guard.h"
#include "survey.h"

namespace graft::core {

namespace {

std::string data_text(const std::string& name, const Json& data) {
  std::string text = str(name, '\n');
  for (const auto& [key, value] : data.items()) {
    static const std::vector<std::string> not_listed =
        split("classes class_sizes class_counts split.classes split.boundaries bad left_out", ' ');
    if (std::ranges::count(not_listed, key) == 0) text += line("  ", key, ": ", value);
  }
  if (data.contains("class_sizes")) {
    std::vector<std::string> classes;
    for (const Json& size : data["class_sizes"])
      classes.push_back(str(data["classes"][classes.size()].get<std::string>(), " (", size, ')'));
    text += line("  ", classes.size(), " classes: ", join_some(classes, 20));
  }
  for (const Json& group : data["left_out"]) {
    const std::vector<std::string> names = group["files"];
    text += line("  left out: ", group["count"], ' ', group["why"].get<std::string>(), " (",
                 join(std::span(names).first(std::min<size_t>(names.size(), 5))),
                 group["count"] > 5 ? ", ...)" : ")");
  }
  text += str("  bad samples: ", data["bad"].size(), '\n');
  for (const Json& reason : data["bad"]) text += line("    ", reason.get<std::string>());
  return text;
}

std::string inspection_text(const Json& found) {
  std::string text;
  for (const auto& [key, value] : found.items()) {
    if (key == "train" || key == "val") {
      text += data_text("data." + key, value);
    } else if (key == "tensors") {
      for (const auto& [name, tensor] : value.items())
        text += line("  ", name, ' ', tensor["dtype"].get<std::string>(), shape_text(tensor["shape"]));
    } else if (!value.is_null()) {
      text += line(key, ": ", value.is_string() ? value.get<std::string>() : str(value));
    }
  }
  return text;
}

}  // namespace

void define_inspect(Command& command) {
  auto& arguments = command.make<ConfigArguments>();
  auto& picture = command.make<fs::path>();
  auto& json = command.make<bool>();
  command.required("FILE", arguments.from, "An image, a clip, a weights file, or a config");
  command.overrides(arguments);
  command.optional(
      "--out PNG", picture,
      "For a config: where the picture of a batch goes; by default runs/<config name>-batch.png");
  command.flag("--json", json, "Print one JSON object");
  command.action([&] {
    console::reserve_stdout();
    Json found = inspect_file(arguments.from);
    if (found.is_null()) {
      if (picture.empty()) picture = fs::path("runs") / str(normal_path(arguments.from).stem(), "-batch.png");
      guard_output(picture, OutputKind::picture, arguments);
      found = inspect_config(arguments, picture);
    } else if (!arguments.overrides.empty()) {
      throw InputError("inspect takes one file, and overrides only after a config; '", arguments.overrides[0],
                       "' is too much");
    }
    print(json ? to_text(found) + '\n' : inspection_text(found));
    return 0;
  });
}

}  // namespace graft::core
