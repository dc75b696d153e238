#include "abi/zip_files.h"
#include "command.h"
#include "output_guard.h"
#include "trained_model.h"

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

/// Writes one network, by default the first, by the file's extension: as safetensors, for torch.load, or as
/// an archive of the model's own.
void export_network(const InferenceArguments& arguments, std::string network, const fs::path& out,
                    bool optimizer) {
  const bool for_torch = out.extension() == ".pt" || out.extension() == ".pth";
  const bool as_archive = !for_torch && out.extension() != ".safetensors";
  const TrainedModel trained(arguments, false);
  const Model& model = trained.experiment.model();
  if (as_archive && (optimizer || !model.exports_archives()))
    throw InputError("--out must end in .safetensors, .pt or .pth, but it is ", out);
  const std::vector<std::string>& networks = trained.experiment.structure().networks;
  if (network.empty()) network = networks.front();
  if (std::ranges::count(networks, network) == 0)
    throw InputError("the model has no network '", network, "', only: ", join(networks));
  if (trained.absent.contains(network)) throw InputError("the weights lack the network '", network, "'");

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
  const bool ema = !arguments.no_ema && arguments.weights.empty() && trained.experiment.loaded.checkpoint &&
                   trained.experiment.loaded.checkpoint->state().ema_updates.contains(network);
  const char* which = ema ? " EMA" : "";
  log::info("wrote the ", arrays.size(), optimizer ? " optimizer" : which, " tensors of '", network, "' to ",
            out);
}

}  // namespace

void define_export(Command& command) {
  auto& arguments = command.make<InferenceArguments>();
  auto& network = command.make<std::string>();
  auto& out = command.make<fs::path>();
  auto& optimizer = command.make<bool>();
  command.trained(arguments);
  command.optional("--network NAME", network, "Which network; by default the model's first");
  command.required("--out FILE", out,
                   "The file to write: .safetensors, .pt for torch.load, or a kind that the model offers");
  command.flag("--optimizer", optimizer, "Write the state of the network's optimizer instead of its weights");
  command.action([&] {
    guard_output(out, OutputKind::weights, arguments, {arguments.weights});
    export_network(arguments, network, out, optimizer);
    return 0;
  });
}

}  // namespace graft::core
