#include "base/json.h"

#include <nlohmann/json.hpp>

#include <unordered_map>

#include "base/escape.h"
#include "base/text.h"

namespace graft::core {
namespace {

/// Builds a value from the parser's events. The library's own builder takes quadratic time for an ordered
/// object.
class JsonBuilder : public Json::json_sax_t {
 public:
  explicit JsonBuilder(Json& root) : next_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(unescape_bytes(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(Json::object()); }
  bool start_array(size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool key(std::string& written) override {
    auto& [object, places] = open_.back();
    const auto [place, is_new] = places.try_emplace(unescape_bytes(written), std::ssize(*object));
    if (is_new) append_member(*object, place->first, nullptr);
    next_ = &object->get_ref<Json::object_t&>().begin()[place->second].second;
    return true;
  }

 private:
  struct Container {
    Json* value;
    std::unordered_map<std::string, ptrdiff_t> places;
  };

  bool add(Json value) {
    if (!open_.empty() && open_.back().value->is_array()) next_ = &open_.back().value->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(Json empty) {
    constexpr size_t deepest = 100;  // Copying and printing JSON recurse.
    add(std::move(empty));
    open_.push_back({next_, {}});
    return open_.size() <= deepest;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  std::vector<Container> open_;
};

Json with_bytes_escaped(const Json& json) {
  if (json.is_string()) return escape_bytes(json.get_ref<const std::string&>());
  if (!json.is_structured()) return json;
  Json copy(json.type());
  for (const auto& item : json.items()) {
    if (json.is_array()) {
      copy.push_back(with_bytes_escaped(item.value()));
    } else {
      append_member(copy, escape_bytes(item.key()), with_bytes_escaped(item.value()));
    }
  }
  return copy;
}

}  // namespace

void detail::print_json(std::ostream& out, const Json& json) { out << unescape_bytes(to_text(json)); }

std::string to_text(const Json& json, bool indented) {
  return with_bytes_escaped(json).dump(indented ? 2 : -1);
}

std::vector<std::string> keys_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return keys;
}

Json& append_member(Json& object, std::string key, Json value) {
  if (object.is_null()) object = Json::object();
  return object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value)).second;
}

Json parse_json(std::string_view text) {
  Json json;
  JsonBuilder builder(json);
  if (!Json::sax_parse(text, &builder)) return Json::value_t::discarded;
  return json;
}

}  // namespace graft::core
