// A .pt2 file, as torch.export.save writes it. Its pickles are never read.
#pragma once

#include <graft/graft.hpp>

#include "archive/payloads.h"
#include "archive/read_graph.h"

namespace exported {

using graft::Tensor;

/// Checkpoints keep all of it but the weights, and then stand in for the file.
class Archive {
 public:
  /// `key` is the option of the model that names `path`.
  Archive(const graft::Builder& builder, std::string key, const std::string& path);

  /// Runs `body`, and names the file in front of its InputError.
  template <class Body>
  auto blaming(const Body& body) const {
    try {
      return body();
    } catch (const InputError& error) {
      throw InputError("model.", key_, " ", path_, ": ", error.what(), '.');
    }
  }

  Graph graph() const;
  /// Whether a checkpoint stands in for the file. Ask before close().
  bool is_copy() const { return !zip_; }
  /// The module's state_dict.
  const Payloads& weights() const { return weights_; }
  /// In main memory; zeros if a checkpoint is about to supply them. Read each at most once.
  Tensor read_weight(const std::string& name);
  /// In main memory, and shared with the archive.
  Tensor constant(const std::string& name) const;
  /// Lets go of the file, once the weights are read.
  void close();

  /// Fills `members` with the archive that has other weights, and those changes of shape.
  void write(const graft::MapView& weights, const std::vector<Resized>& changes,
             const graft::Map& members) const;

 private:
  void open(const graft::Builder& builder);
  void read_indexes();
  void check_sizes() const;
  Tensor member(const std::string& name) const;

  std::string key_;
  std::string path_;
  std::map<std::string, Tensor> members_;  ///< Those that are kept, by their names below the root folder.
  Payloads weights_;
  Payloads constants_;

  /// A member that holds weights. Several may be views of it.
  struct Storage {
    size_t readers = 0;
    Tensor bytes;
  };

  std::optional<graft::Zip> zip_;
  std::string root_;
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, Storage> storages_;
};

/// A uint8 vector in main memory.
Tensor to_bytes(std::string_view text);
/// The content of a contiguous one, for as long as it lives.
std::string_view text_of(const Tensor& bytes);

}  // namespace exported
