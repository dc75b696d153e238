#include "abi/zip_files.h"
#include "command.h"
#include "output_guard.h"
#include "trained_model.h"

namespace graft::core {
namespace {

/// Writes one network, by default the first, by the file's extension: as safetensors, for torch.load, or as
/// an archive of the model's own.
void export_network(const InferenceArguments& arguments, std::string network, const fs::path& out) {
  const bool for_torch = out.extension() == ".pt" || out.extension() == ".pth";
  const bool as_archive = !for_torch && out.extension() != ".safetensors";
  const TrainedModel trained(arguments, false);
  const Model& model = trained.experiment.model();
  if (as_archive && !model.exports_archives())
    throw InputError("--out must end in .safetensors, .pt or .pth, but it is ", out);
  const std::vector<std::string>& networks = trained.experiment.structure().networks;
  if (network.empty()) network = networks.front();
  if (std::ranges::count(networks, network) == 0)
    throw InputError("the model has no network '", network, "', only: ", join(networks));
  if (trained.absent.contains(network)) throw InputError("the weights lack the network '", network, "'");

  const std::string description = description_to_save(trained.experiment);
  const Arrays arrays = model.export_weights(network);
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
  log::info("wrote the ", arrays.size(), ema ? " EMA" : "", " tensors of '", network, "' to ", out);
}

}  // namespace

void define_export(Command& command) {
  auto& arguments = command.make<InferenceArguments>();
  auto& network = command.make<std::string>();
  auto& out = command.make<fs::path>();
  command.trained(arguments);
  command.optional("--network NAME", network, "Which network; by default the model's first");
  command.required("--out FILE", out,
                   "The file to write: .safetensors, .pt for torch.load, or a kind that the model offers");
  command.action([&] {
    guard_output(out, OutputKind::weights, arguments, {arguments.weights});
    export_network(arguments, network, out);
    return 0;
  });
}

}  // namespace graft::core
