#include "archive/payloads.h"

#include "archive/json.h"

namespace exported {
namespace {

constexpr int64_t most_elements = int64_t{1} << 40;

int64_t read_length(const Json& json) {
  const int64_t length = as_integer(json.at("as_int"));
  if (length < 0 || length > most_elements) throw InputError("it has a size or stride of ", length);
  return length;
}

Shape read_lengths(const Json& json) {
  if (json.size() > 64) throw InputError("it has more than 64 axes");
  Shape lengths;
  lengths.reserve(json.size());
  for (const Json& length : as_list(json)) lengths.push_back(read_length(length));
  return lengths;
}

Json lengths_json(const Shape& lengths) {
  Json list = Json::array();
  for (const int64_t length : lengths) list.push_back({{"as_int", length}});
  return list;
}

Payload read_payload(const Json& json) {
  if (json.at("use_pickle").get<bool>())
    throw InputError("it is a pickled object, which graft does not run; make it a plain tensor");
  const Json& tensor = json.at("tensor_meta");
  Payload payload{as_text(json.at("path_name")),
                  as_dtype(tensor.at("dtype")),
                  read_lengths(tensor.at("sizes")),
                  read_lengths(tensor.at("strides")),
                  read_length(tensor.at("storage_offset")),
                  tensor.at("requires_grad").get<bool>()};
  if (payload.dtype == no_dtype) throw InputError("it has an element type that graft lacks, such as float8");
  if (payload.strides.size() != payload.shape.size())
    throw InputError("its sizes and strides differ in number");
  int64_t elements = 1;
  for (size_t axis = 0; axis < payload.shape.size(); ++axis) {
    const int64_t length = std::max<int64_t>(payload.shape[axis], 1);
    if (std::max(elements, payload.strides[axis]) > most_elements / length)
      throw InputError("it is past the limit of 2^40 elements");
    elements *= length;
  }
  return payload;
}

}  // namespace

int64_t Payload::element_size() const {
  using enum DType;
  if (dtype == c128) return 16;
  if (dtype == i64 || dtype == f64 || dtype == c64) return 8;
  if (dtype == i32 || dtype == f32) return 4;
  return dtype == i16 || dtype == f16 || dtype == bf16 ? 2 : 1;
}

int64_t Payload::elements() const {
  int64_t count = 1;
  for (const int64_t length : shape) count *= length;
  return count;
}

int64_t Payload::bytes_spanned() const {
  if (elements() == 0) return 0;
  int64_t last = offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return (last + 1) * element_size();
}

bool Payload::is_same_view(const Payload& other) const {
  return member == other.member && dtype == other.dtype && shape == other.shape && strides == other.strides &&
         offset == other.offset;
}

Payloads read_payloads(std::string_view text) {
  return reading("its index of tensors", [&] {
    const Json index = parse_json(text);
    Payloads payloads;
    for (const auto& [name, json] : as_object(index.at("config"))) {
      try {
        payloads[name] = read_payload(json);
      } catch (const InputError& error) {
        throw InputError("its tensor '", name, "' cannot be read: ", error.what());
      }
    }
    return payloads;
  });
}

std::string with_payloads(std::string_view text, const Payloads& payloads) {
  Json index = parse_json(text);
  for (const auto& [name, payload] : payloads) {
    Json& json = index.at("config").at(name);
    json["path_name"] = payload.member;
    json["tensor_meta"].update({{"sizes", lengths_json(payload.shape)},
                                {"strides", lengths_json(payload.strides)},
                                {"storage_offset", {{"as_int", payload.offset}}}});
  }
  return index.dump();
}

}  // namespace exported
