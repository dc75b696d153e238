#include "check/target.h"

#include "check/checks.h"
#include "check/harness.h"
#include "check/subprocess.h"
#include "config/edits.h"
#include "step/dry_run.h"

namespace graft::core {
namespace {

Node generated_config(const Json& json) { return tree_of(json, "graft check's own config"); }

/// Pictures and then clips, under the same model and losses.
std::vector<Node> on_generated_data(Json config) {
  std::vector<Node> configs;
  for (const Json& data :
       {Json{{"source", "synthetic"}},
        Json{{"source", "synthetic"}, {"content", "audio"}, {"length", 4096}, {"mel", {{"hop", 256}}}}}) {
    config["data"] = {{"train", data}, {"val", data}};
    configs.push_back(generated_config(config));
  }
  return configs;
}

/// The stand-in, with the loss on a slot of each kind that it fits.
Json stand_in_for_loss(const CheckTarget& loss) {
  const Json kinds = loss.isolated([&] {
    return Json(read_strings(read_sized(static_cast<const graft_loss*>(loss.load().hooks)).slot_kinds));
  });
  Json config = {{"model", {{"plugin", "stand_in"}, {"slots", kinds}}}};
  for (const Json& kind : kinds) config["losses"][kind.get<std::string>()] = {{"use", loss.name}};
  return config;
}

/// Where the generated config has a component of the kinds that any model can have.
std::string generated_section(const std::string& kind) {
  static const std::map<std::string, std::string> keys{{"optimizer", "optim.model"},
                                                       {"schedule", "optim.model.schedule"},
                                                       {"transform", "data.train.transforms.0"},
                                                       {"metric", "metrics.checked"},
                                                       {"reporter", "log.reporters.0"}};
  return keys.contains(kind) ? keys.at(kind) : "";
}

/// The stand-in with its usual losses, and the component beside it.
std::vector<Node> stand_in_with(const CheckTarget& target) {
  std::vector<Node> configs =
      on_generated_data({{"model", {{"plugin", "stand_in"}, {"trains_alone", true}}}});
  for (Node& config : configs)
    merge(config, nested(generated_section(target.kind), generated_config({{"use", target.name}})));
  return configs;
}

std::vector<Node> default_configs(const CheckTarget& target) {
  if (target.kind == "source") return {generated_config({{"data", {{"train", {{"source", target.name}}}}}})};
  if (target.kind == "loss") return on_generated_data(stand_in_for_loss(target));
  if (target.kind != "model") return stand_in_with(target);
  const fs::path recipe = share_folder() / "configs" / without_version(target.name) / "smoke.yaml";
  const bool bundled = target.file.path.parent_path() == bundled_plugin_folder();
  if (bundled && fs::exists(recipe)) return {load_config_file(recipe)};
  return on_generated_data({{"model", {{"plugin", target.name}}}});
}

/// Makes the run short and plain, and lays the user's overrides over that.
Node shrink_for_checks(Node config, const CheckTarget& target) {
  if (target.kind != "source") {
    std::vector<std::string> small = split(
        "train.batch_size=4 train.micro_batch_size=0 train.precision=fp32 train.max_skips=1 train.max_time=0 "
        "train.deterministic=true changes=null average=null checkpoint.every=2 checkpoint.keep=0 "
        "train.early_stop=null "
        "checkpoint.best=null checkpoint.keep_steps=null eval.every=0 eval.batch_size=4 sample.every=0 "
        "sample.count=2 sample.input=null log.tensorboard=false data.workers=0",
        ' ');
    small.push_back(str("train.steps=", check_steps));
    if (const Node* val = config.at("data.val"); val != nullptr && val->is_map())
      small.emplace_back("data.val.limit=4");
    apply_overrides(config, small);
    // A check of anything else must not report to the user's server, or wait for a score.
    if (target.kind != "reporter") subtract(config, nested("log.reporters", {}));
    if (target.kind != "metric") subtract(config, nested("metrics", {}));
  }
  Node overrides = parse_overrides(target.arguments->overrides, fs::current_path());
  if (const Node* options = overrides.find("loss");
      options != nullptr && target.kind == "loss" && !target.user_config) {
    for (Node& term : config.find("losses")->children) {
      Node own = *options;
      own.key = term.key;
      merge(term, own);
    }
  }
  if (const Node* options = overrides.find(target.kind);
      options != nullptr && !generated_section(target.kind).empty() && !target.user_config)
    merge(config, nested(generated_section(target.kind), *options));
  std::erase_if(overrides.children, [&](const Node& child) {
    return child.key == "loss" || !generated_section(child.key).empty() ||
           (target.kind == "source" && child.key != "data");
  });
  merge(config, overrides);
  return config;
}

/// The config resolved, so that it means the same as a file, and with every term at work from step 1.
Json resolved_for_checks(const CheckTarget& target) {
  const Experiment experiment(target.loaded());
  Json config = experiment.saved_config();
  for (const Term& term : experiment.terms()) config["losses"][term.name]["start"] = 0;
  if (target.kind == "reporter") {  // The config's other reporters must not report either.
    std::erase_if(config["log"]["reporters"].get_ref<Json::array_t&>(), [&](const Json& entry) {
      return without_version(entry["use"]) != without_version(target.name);
    });
  }
  return config;
}

/// Throws if the component says that the config or its data does not suit it.
void try_config(const CheckTarget& target) {
  try {
    target.isolated([&] {
      if (target.kind == "source") {
        open_source(target);
      } else {
        Harness harness(target);
        dry_run(harness.experiment, harness.networks(), harness.batch(0), 1,
                [](const PhaseOutcome& /*outcome*/) {});
        if (target.kind == "metric") harness.validate();
      }
      return Json();
    });
  } catch (const InputError&) {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const Error&) {
    return;  // Any other trouble is for the checks to find.
  }
}

}  // namespace

Json CheckTarget::isolated(const std::function<Json()>& body) const {
  return Subprocess(body).result(static_cast<double>(arguments->timeout));
}

Component CheckTarget::load() const { return Registry(plugin_search_path(plugin_path)).load(kind, name); }

fs::path CheckTarget::write_config() const {
  fs::path path = scratch / "config.yaml";
  write_file(path, to_yaml(Experiment(loaded()).saved_config()), /*durable=*/false);
  return path;
}

void CheckTarget::choose_config() {
  std::string first_reason;
  for (const Node& candidate : user_config ? std::vector{*user_config} : default_configs(*this)) {
    try {
      config = shrink_for_checks(candidate, *this);
      if (kind != "source") config = generated_config(isolated([&] { return resolved_for_checks(*this); }));
      if (!user_config) try_config(*this);
      return;
    } catch (const InputError& error) {
      if (first_reason.empty()) first_reason = error.what();
    }
  }
  throw InputError(first_reason);
}

}  // namespace graft::core
