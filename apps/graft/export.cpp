#include "abi/zip_files.h"
#include "command.h"
#include "eval/trained_model.h"
#include "output_guard.h"
#include "pretrained/hub_address.h"
#include "pretrained/hub_export.h"

namespace graft::core {
namespace {

/// As `<parameter>.<state>`.
Arrays optimizer_state_of(const Experiment& experiment, const std::string& network) {
  const std::optional<Checkpoint>& checkpoint = experiment.loaded.checkpoint;
  if (!checkpoint) throw InputError("--optimizer needs a run or a checkpoint");
  Arrays state;
  for (const auto& [name, array] : checkpoint->read(optimizer_file)) {
    if (name.starts_with(network + '.')) state[name.substr(network.size() + 1)] = array;
  }
  if (state.empty()) throw InputError(checkpoint->folder(), " has no optimizer state for '", network, "'");
  return state;
}

/// By default the first.
std::string network_to_export(const TrainedModel& trained, const std::string& named) {
  const std::vector<std::string>& networks = trained.experiment.structure().networks;
  std::string network = named.empty() ? networks.front() : named;
  if (std::ranges::count(networks, network) == 0)
    throw InputError("the model has no network '", network, "', only: ", join(networks));
  if (trained.absent.contains(network)) throw InputError("the weights lack the network '", network, "'");
  return network;
}

bool exports_ema(const TrainedModel& trained, const InferenceArguments& arguments,
                 const std::string& network) {
  const std::optional<Checkpoint>& checkpoint = trained.experiment.loaded.checkpoint;
  return !arguments.no_ema && arguments.weights.empty() && checkpoint &&
         checkpoint->state().ema_updates.contains(network);
}

/// Writes one network, by the file's extension: as safetensors, for torch.load, or as
/// an archive of the model's own.
void export_network(const InferenceArguments& arguments, std::string network, const fs::path& out,
                    bool optimizer) {
  const bool for_torch = out.extension() == ".pt" || out.extension() == ".pth";
  const bool as_archive = !for_torch && out.extension() != ".safetensors";
  const TrainedModel trained(arguments, false);
  const Model& model = trained.experiment.model();
  if (as_archive && (optimizer || !model.exports_archives())) {
    throw InputError("--out must end in .safetensors, .pt or .pth, or in a slash for a folder, but it is ",
                     out);
  }
  network = network_to_export(trained, network);

  const std::string description = description_to_save(trained.experiment);
  const Arrays arrays =
      optimizer ? optimizer_state_of(trained.experiment, network) : model.export_weights(network);
  const Arrays members = as_archive ? model.export_archive(out.extension(), arrays) : Arrays();
  make_folder(out.parent_path());
  if (as_archive) {
    write_zip(out, members);
  } else if (for_torch) {
    write_torch_file(out, arrays, description);
  } else {
    write_safetensors(out, arrays, {{"format", "pt"}, {weights_note_key, description}});
  }
  const char* which = exports_ema(trained, arguments, network) ? " EMA" : "";
  log::info("wrote the ", arrays.size(), optimizer ? " optimizer" : which, " tensors of '", network, "' to ",
            out);
}

/// Writes one network in the model hub's layout, with the validation data's preprocessing.
void export_hub_folder(const InferenceArguments& arguments, std::string network, const fs::path& out) {
  const auto guard_file =
      guard_output_folder(normal_path(out), arguments, {local_weights(arguments.weights)});
  const fs::path folder = fs::weakly_canonical(normal_path(out));
  for (const fs::path& file : list_folder(folder)) guard_file(file);
  check_replaceable(folder);

  const TrainedModel trained(arguments, false);
  const Experiment& experiment = trained.experiment;
  if (!experiment.model().exports_folders()) {
    throw InputError("the model '", experiment.model().name(), "' has no form in the hub's layout, so --out ",
                     "must be a file that ends in .safetensors, .pt or .pth, but it is ", out);
  }
  network = network_to_export(trained, network);
  HubExport content = experiment.model().export_folder(network);
  if (!experiment.active.transforms.val->empty()) {
    throw InputError("the validation data passes through `transforms`, which transformers' image processors ",
                     "lack. To leave them to the caller, add data.val.transforms=[].");
  }
  const std::string description = description_to_save(experiment);
  const Json transforms = parse_json(description).at("transforms");
  if (transforms.contains("image")) {
    content.files["preprocessor_config.json"] = processor_config(transforms["image"]);
  } else {
    log::warn("the data has no 8-bit pictures, so the folder gets no preprocessor_config.json.");
  }
  write_hub_folder(folder, content.tensors, description, content.files);
  log::info("wrote the ", content.tensors.size(), exports_ema(trained, arguments, network) ? " EMA" : "",
            " tensors of '", network, "' to ", out, ", in the hub's layout");
}

}  // namespace

void define_export(Command& command) {
  auto& arguments = command.make<InferenceArguments>();
  auto& network = command.make<std::string>();
  auto& out = command.make<fs::path>();
  auto& optimizer = command.make<bool>();
  command.trained(arguments);
  command.optional("--network NAME", network, "Which network; by default the model's first");
  command.required(
      "--out PATH", out,
      "What to write: .safetensors, .pt for torch.load, a kind that the model offers, or DIR/ for "
      "transformers' from_pretrained");
  command.flag("--optimizer", optimizer, "Write the state of the network's optimizer instead of its weights");
  command.action([&] {
    if (out.has_extension() && !fs::is_directory(out)) {
      guard_output(out, OutputKind::weights, arguments, {local_weights(arguments.weights)});
      export_network(arguments, network, out, optimizer);
    } else if (optimizer) {
      throw InputError("with --optimizer, --out must end in .safetensors, .pt or .pth, but it is ", out);
    } else {
      export_hub_folder(arguments, network, out);
    }
    return 0;
  });
}

}  // namespace graft::core
