// graft inside a C++17 program: <graft/embed.h> with destructors and exceptions. That header has the rules.
//
//   auto session = graft::embed::Session::open("runs/classifier");
//   const auto results = session.predict({{"image", pixels.data(), {1, 224, 224, 3}}});
//   const int64_t label = results.values<int64_t>("label")[0];
#pragma once

#include <graft/embed.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// NOLINTBEGIN(modernize-use-ranges, modernize-use-designated-initializers): it serves C++17.
namespace graft::embed {

class Error : public std::runtime_error {
 public:
  Error(uint32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  /// A GRAFT_ERROR_*.
  uint32_t code() const { return code_; }

 private:
  uint32_t code_;
};

/// Frees the error of a C function, if there is one, and throws it.
inline void check(graft_error* error) {
  const std::unique_ptr<graft_error, void (*)(graft_error*)> owned(error, graft_error_free);
  if (owned) throw Error(graft_error_code(error), graft_error_message(error));
}

template <class T>
constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T>, "give a DLTensor for this type");
  DLDataTypeCode code = std::is_signed_v<T> ? kDLInt : kDLUInt;
  if (std::is_floating_point_v<T>) code = kDLFloat;
  if (std::is_same_v<T, bool>) code = kDLBool;
  return {static_cast<uint8_t>(code), 8 * sizeof(T), 1};
}

/// A named view of the caller's memory. The name "" stands for the model's one input.
class Field {
 public:
  /// Row-major values in main memory.
  template <class T>
  Field(std::string name, const T* values, std::vector<int64_t> shape)
      : name_(std::move(name)), shape_(std::move(shape)) {
    tensor_.data = const_cast<T*>(values);  // NOLINT(cppcoreguidelines-pro-type-const-cast): it is only read.
    tensor_.ndim = static_cast<int32_t>(shape_.size());
    tensor_.dtype = dtype_of<T>();
  }
  Field(std::string name, const DLTensor& tensor) : name_(std::move(name)), tensor_(tensor) {}

  /// It points into this object.
  graft_field view() {
    if (!shape_.empty()) tensor_.shape = shape_.data();
    return {name_.empty() ? nullptr : name_.c_str(), &tensor_};
  }

 private:
  std::string name_;
  std::vector<int64_t> shape_;
  DLTensor tensor_{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};
};

/// A result's elements, for as long as its Results live.
template <class T>
struct Values {
  T* data;
  size_t size;
  std::vector<int64_t> shape;

  T* begin() const { return data; }
  T* end() const { return data + size; }
  T& operator[](size_t index) const { return data[index]; }
};

class Results {
 public:
  /// Takes them over.
  explicit Results(graft_results* results) : results_(results, graft_results_free) {}

  const graft_results* get() const { return results_.get(); }

  std::vector<std::string> names() const {
    std::vector<std::string> all(graft_results_count(get()));
    for (size_t i = 0; i < all.size(); ++i) all[i] = graft_results_at(get(), i)->name;
    return all;
  }

  const graft_result& at(const std::string& name) const {
    if (const graft_result* found = graft_results_find(get(), name.c_str())) return *found;
    std::string message = "there is no result '" + name + "'; there are:";
    for (const std::string& other : names()) message += ' ' + other;
    throw Error(GRAFT_ERROR_INPUT, message);
  }

  double number(const std::string& name) const { return at(name).number; }

  std::string text(const std::string& name) const {
    const char* found = at(name).text;
    if (found == nullptr) throw Error(GRAFT_ERROR_INPUT, "the result '" + name + "' is no text");
    return found;
  }

  template <class T>
  Values<T> values(const std::string& name) const {
    const DLTensor* tensor = at(name).tensor;
    constexpr DLDataType wanted = dtype_of<T>();
    if (tensor == nullptr || tensor->device.device_type != kDLCPU || tensor->dtype.code != wanted.code ||
        tensor->dtype.bits != wanted.bits)
      throw Error(GRAFT_ERROR_INPUT, "the result '" + name + "' is no tensor of that type in main memory");
    Values<T> found{static_cast<T*>(tensor->data), 1, {tensor->shape, tensor->shape + tensor->ndim}};
    for (const int64_t length : found.shape) found.size *= static_cast<size_t>(length);
    return found;
  }

 private:
  std::unique_ptr<graft_results, void (*)(graft_results*)> results_;
};

/// As graft_session_options.
struct Options {
  std::vector<std::string> overrides;
  std::vector<std::string> plugin_path;
  std::string weights;
  std::string run_dir;
  std::string resume;
  bool no_ema = false;
  std::function<void(uint32_t level, const std::string& line)> log;  ///< It must not throw.
};

/// Each method is the C function graft_session_<name>.
class Session {
 public:
  static Session open(const std::string& from, const Options& options = {}) {
    return {graft_session_open, from, options};
  }
  static Session open_training(const std::string& config, const Options& options = {}) {
    return {graft_session_open_training, config, options};
  }

  graft_session* get() const { return handle_.get(); }

  Results predict(std::vector<Field> fields) const {
    return results_of(graft_session_predict, views_of(fields).data(), fields.size());
  }
  Results sample(int64_t first, int64_t count, std::vector<Field> fields = {}) const {
    return results_of(graft_session_sample, first, count, views_of(fields).data(), fields.size());
  }
  Results step(std::vector<Field> fields = {}) const {
    return results_of(graft_session_step, views_of(fields).data(), fields.size());
  }
  void set(const std::vector<std::string>& settings) const {
    check(graft_session_set(get(), list_of(settings).data()));
  }
  void save() const { check(graft_session_save(get())); }
  Results describe() const { return results_of(graft_session_describe); }

  graft_status status() const {
    graft_status now{};
    now.struct_size = sizeof now;
    check(graft_session_status(get(), &now));
    return now;
  }

  /// The destructor closes too, but cannot tell you that the last save has failed.
  void close() { check(graft_session_close(handle_.release())); }

 private:
  using Log = decltype(Options::log);
  struct Closer {
    std::shared_ptr<Log> log;  ///< It lives until the session is closed.
    void operator()(graft_session* session) const { graft_error_free(graft_session_close(session)); }
  };

  Session(decltype(&graft_session_open) opener, const std::string& from, const Options& options)
      : handle_(nullptr, {std::make_shared<Log>(options.log)}) {
    const std::vector<const char*> overrides = list_of(options.overrides);
    const std::vector<const char*> plugin_path = list_of(options.plugin_path);
    graft_session_options given{};
    given.struct_size = sizeof given;
    if (options.no_ema) given.flags = GRAFT_SESSION_NO_EMA;
    given.overrides = overrides.data();
    given.plugin_path = plugin_path.data();
    given.weights = options.weights.c_str();
    given.run_dir = options.run_dir.c_str();
    given.resume = options.resume.c_str();
    given.log_state = handle_.get_deleter().log.get();
    if (options.log)
      given.log = [](void* log, uint32_t level, const char* line) { (*static_cast<Log*>(log))(level, line); };
    graft_session* opened = nullptr;
    check(opener(from.c_str(), &given, &opened));
    handle_.reset(opened);
  }

  static std::vector<const char*> list_of(const std::vector<std::string>& strings) {
    std::vector<const char*> list(strings.size() + 1, nullptr);
    for (size_t i = 0; i < strings.size(); ++i) list[i] = strings[i].c_str();
    return list;
  }

  static std::vector<graft_field> views_of(std::vector<Field>& fields) {
    std::vector<graft_field> views(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) views[i] = fields[i].view();
    return views;
  }

  template <class Function, class... Arguments>
  Results results_of(Function function, Arguments... arguments) const {
    graft_results* results = nullptr;
    check(function(get(), arguments..., &results));
    return Results(results);
  }

  std::unique_ptr<graft_session, Closer> handle_;
};

}  // namespace graft::embed
// NOLINTEND(modernize-use-ranges, modernize-use-designated-initializers)
