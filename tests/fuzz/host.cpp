// The host's own inputs, told apart by their first byte: a plugin's manifest, a checkpoint's state,
// and a config.
#include "base/hash.h"
#include "checkpoint/checkpoint.h"
#include "config/config.h"
#include "fuzz.h"
#include "plugin/manifest.h"

namespace graft::core {
namespace {

/// With its checksum put right, so that mutations reach what comes after that check.
std::string resealed(std::string text) {
  const std::string lead = R"("checksum": ")";
  const size_t start = text.rfind(lead);
  if (start == std::string::npos || start + lead.size() + 32 > text.size()) return text;
  text.replace(start + lead.size(), 32, 32, '0');
  return text.replace(start + lead.size(), 32, hash_of(text));
}

void read_config(std::string_view text) {
  Config config(parse_yaml(std::string(text), "input", "/"));
  const Section train = config.root()["train"];
  train.length("steps", "1", "", Option::Type::interval).steps(1000);
  train.integer("batch_size", 1, {}, "");
  train.reals("betas", {}, {}, "");
  train.path("path", false, "");
  for (const std::string& name : config.root()["model"].names())
    config.root()["model"].entry(name, Option::Type::text, "");
  to_yaml(config.resolved());
  config.reject_unknown();
}

}  // namespace

void fuzz(std::string_view bytes) {
  if (bytes.starts_with('\x7f')) {
    read_manifest(File::read(as_file(bytes)));
  } else if (bytes.starts_with('{')) {
    const CheckpointState state = parse_state(resealed(std::string(bytes)), "input");
    tree_of(state.config, "input");
  } else {
    read_config(bytes);
  }
}

}  // namespace graft::core
