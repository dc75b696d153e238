// Writes what torch.save would for a dict of contiguous CPU tensors.
#include "archive/zip.h"
#include "base/bytes.h"
#include "weights/pickle.h"
#include "weights/torch_tensors.h"
#include "weights/weights.h"

namespace graft::core {
namespace {

using pickle::Op;

/// Keeps to protocol 2, which is all that torch.load(weights_only=True) understands.
struct Pickler {
  std::string bytes;

  void put(Op op) { bytes += static_cast<char>(op); }

  void put_text(std::string_view text) {
    put(Op::binunicode);
    append_number(bytes, text.size(), 4);
    bytes += text;
  }

  void put_count(int64_t count) {
    const bool wide = count > INT32_MAX;
    put(wide ? Op::long1 : Op::binint);
    if (wide) append_number(bytes, 8, 1);
    append_number(bytes, count, wide ? 8 : 4);
  }

  void put_counts(const Shape& counts) {
    put(Op::mark);
    for (const int64_t count : counts) put_count(count);
    put(Op::tuple);
  }

  void put_global(std::string_view module, std::string_view name) {
    put(Op::global);
    bytes += str(module, '\n', name, '\n');
  }

  void put_ordered_dict() {
    put_global("collections", "OrderedDict");
    put(Op::empty_tuple);
    put(Op::reduce);
  }
};

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(shape[axis - 1], 1);
  }
  return strides;
}

void put_tensor(Pickler& out, const Array& array, size_t storage_key) {
  out.put_global("torch._utils", "_rebuild_tensor_v2");
  out.put(Op::mark);

  out.put(Op::mark);
  out.put_text("storage");
  out.put_global("torch", storage_class(array.dtype()));
  out.put_text(std::to_string(storage_key));
  out.put_text("cpu");
  out.put_count(static_cast<int64_t>(array.size()));
  out.put(Op::tuple);
  out.put(Op::binpersid);

  out.put_count(0);  // The offset
  out.put_counts(array.shape());
  out.put_counts(row_major_strides(array.shape()));
  out.put(Op::newfalse);   // requires_grad
  out.put_ordered_dict();  // Backward hooks
  out.put(Op::tuple);
  out.put(Op::reduce);
}

std::string state_dict_pickle(const Arrays& arrays) {
  Pickler out;
  out.put(Op::proto);
  append_number(out.bytes, 2, 1);
  out.put_ordered_dict();
  size_t storage_key = 0;
  for (const auto& [name, array] : arrays) {
    out.put_text(name);
    put_tensor(out, array, storage_key++);
    out.put(Op::setitem);
  }
  out.put(Op::stop);
  return out.bytes;
}

}  // namespace

void write_torch_file(const fs::path& path, const Arrays& arrays, const std::string& note) {
  make_folder(path.parent_path());
  AtomicFile out(path);
  zip::Writer archive(out.file());
  archive.add("archive/data.pkl", state_dict_pickle(arrays));
  archive.add("archive/byteorder", "little");
  size_t storage_key = 0;
  for (const auto& [name, array] : arrays) {
    archive.add(str("archive/data/", storage_key++), {array.as<char>().data(), array.bytes()});
  }
  if (!note.empty()) archive.add(str("archive/", weights_note_key), note);
  archive.add("archive/version", "3\n");
  archive.finish();
  out.commit();
}

}  // namespace graft::core
