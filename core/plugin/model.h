// Models and losses, as the rest of the host calls them.
#pragma once

#include "abi/call.h"
#include "plugin/instance.h"

namespace graft::core {

/// A term with its value for one micro-batch.
struct TermValue {
  std::string name;
  std::string slot;
  double weight;
  Tensor value;
  const Map* options;
};

/// Σ weight·value.
Tensor weighted_sum(const std::vector<TermValue>& terms);

/// What a model puts into a folder in the model hub's layout.
struct HubExport {
  Arrays tensors;                            ///< Of model.safetensors.
  std::map<std::string, std::string> files;  ///< The text of each further file, by its name.
};

/// An optional hook that the plugin lacks does nothing, or what the ABI says in its place.
class Model : public Instance {
 public:
  Model(Component component, const Section& options, const Section& sample_options);

  std::string help() const { return read_string(hooks_.help); }
  const Structure& structure() const { return setup_.structure; }
  const Map& methods() const { return setup_.methods; }
  bool can_sample() const { return hooks_.sample != nullptr; }
  bool can_predict() const { return hooks_.predict != nullptr; }
  bool has_after_update() const { return hooks_.after_update != nullptr; }
  bool weighs() const { return hooks_.weigh != nullptr; }

  /// `earlier_files` are the kept files of the checkpoint whose tensors it will be given.
  void build(const Json& data, ModelOpener opener, Arrays earlier_files = {});
  const Arrays& kept_files() const { return setup_.kept_files; }
  /// Leaves every wanted slot in `call.slots`, checked.
  void forward(Call& call) const;
  Tensor combine(Call& call, const std::vector<TermValue>& terms) const;
  void sample(Call& call) const { run_optional("sample", hooks_.sample, call); }
  void evaluate(Call& call) const { run_optional("evaluate", hooks_.evaluate, call); }
  void summarize(Call& call) const { run_optional("summarize", hooks_.summarize, call); }
  void after_update(Call& call) const { run_optional("after_update", hooks_.after_update, call); }
  double weigh(Call& call) const;
  /// One or more tensors, each with a row for every sample of the call.
  Map predict(Call& call) const;
  Arrays import_weights(const Arrays& foreign) const;
  /// A network's tensors as they are written for other programs.
  Arrays export_weights(const std::string& network) const;
  bool exports_archives() const { return hooks_.export_archive != nullptr; }
  /// The members of a zip file that holds those tensors.
  Arrays export_archive(const std::string& extension, const Arrays& weights) const;
  bool exports_folders() const { return hooks_.export_folder != nullptr; }
  HubExport export_folder(const std::string& network) const;

 private:
  /// A network's tensors in main memory, under all their names.
  Arrays own_weights(const std::string& network) const;
  /// Runs a hook that turns tensors in main memory into others.
  Arrays translate(const char* hook, const Arrays& from,
                   const std::function<graft_error*(const Map*, Map*)>& body) const;
  void run_optional(const char* name, graft_error* (*hook)(void*, graft_context*), Call& call) const;

  graft_model hooks_;
};

class Loss : public Instance {
 public:
  /// Its tensors are named `<options.key()>.*`.
  Loss(Component component, const Section& options);

  std::string help() const { return read_string(hooks_.help); }
  std::vector<std::string> slot_kinds() const { return read_strings(hooks_.slot_kinds); }

  void build(const Json& data, ModelOpener opener) { Instance::build(hooks_.build, data, std::move(opener)); }
  Tensor compute(Call& call, const std::string& kind, const Map& slot) const;

 private:
  graft_loss hooks_;
};

}  // namespace graft::core
