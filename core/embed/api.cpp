// The functions of <graft/embed.h>: pointers are checked, and each call goes to the worker thread.
#include <dlfcn.h>
#include <graft/embed.h>

#include "abi/boundary.h"
#include "embed/handle.h"

using namespace graft::core;  // NOLINT(google-build-using-namespace): the functions are C's, and global.

namespace {

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError("the argument `", name, "` is NULL");
  return *pointer;
}

/// The library is in lib/ of its installation. That is noted as it is loaded, since its path may be relative.
/// So are the cores, before the program pins its threads.
[[gnu::constructor]] void locate_library() {
  initial_affinity();
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&locate_library), &library) == 0) return;
  std::error_code unreadable;  // No plugin is found then, and the error for that names the places.
  set_install_prefix(fs::canonical(library.dli_fname, unreadable).parent_path().parent_path());
}

graft_error* call(graft_session* handle, const std::function<void(Session&)>& work) {
  return guarded([&] { return call_handle(required(handle, "session"), work); });
}

graft_error* call_for_results(graft_session* handle, graft_results** out,
                              const std::function<void(Session&, graft_results&)>& work) {
  return call(handle, [&](Session& session) {
    required(out, "results");
    auto results = std::make_unique<graft_results>();
    work(session, *results);
    *out = results.release();
  });
}

Fields fields_of(const graft_field* fields, size_t count) {
  return count == 0 ? Fields() : Fields(&required(fields, "fields"), count);
}

graft_error* open_session(const char* from, const graft_session_options* given, graft_session** out,
                          bool trains) {
  return guarded([&] {
    const fs::path path = &required(from, trains ? "config" : "from");
    const graft_session_options options = given == nullptr ? graft_session_options{} : read_sized(given);
    return open_handle(path, options, trains, required(out, "session"));
  });
}

}  // namespace

const char* graft_version() {
  static const std::string release = version();
  return release.c_str();
}

uint32_t graft_error_code(const graft_error* error) { return error == nullptr ? 0 : error->code; }

const char* graft_error_message(const graft_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void graft_error_free(graft_error* error) { delete error; }

graft_error* graft_session_open(const char* from, const graft_session_options* options,
                                graft_session** session) {
  return open_session(from, options, session, /*trains=*/false);
}

graft_error* graft_session_open_training(const char* config, const graft_session_options* options,
                                         graft_session** session) {
  return open_session(config, options, session, /*trains=*/true);
}

graft_error* graft_session_close(graft_session* session) {
  return session == nullptr ? nullptr : guarded([&] { return close_handle(*session); });
}

graft_error* graft_session_predict(graft_session* session, const graft_field* fields, size_t field_count,
                                   graft_results** results) {
  return call_for_results(session, results, [&](Session& opened, graft_results& made) {
    opened.predict(fields_of(fields, field_count), made);
  });
}

graft_error* graft_session_sample(graft_session* session, int64_t first, int64_t count,
                                  const graft_field* fields, size_t field_count, graft_results** results) {
  return call_for_results(session, results, [&](Session& opened, graft_results& made) {
    opened.sample({first, count}, fields_of(fields, field_count), made);
  });
}

graft_error* graft_session_step(graft_session* session, const graft_field* fields, size_t field_count,
                                graft_results** metrics) {
  if (metrics == nullptr)
    return call(session, [&](Session& opened) { opened.step(fields_of(fields, field_count), nullptr); });
  return call_for_results(session, metrics, [&](Session& opened, graft_results& made) {
    opened.step(fields_of(fields, field_count), &made);
  });
}

graft_error* graft_session_set(graft_session* session, const char* const* settings) {
  return call(session, [&](Session& opened) { opened.set(read_strings(settings)); });
}

graft_error* graft_session_save(graft_session* session) { return call(session, &Session::save); }

graft_error* graft_session_status(graft_session* session, graft_status* status) {
  return call(session, [&](Session& opened) {
    const size_t size = shared_size(&required(status, "status"));
    graft_status now = opened.status();
    now.struct_size = status->struct_size;
    std::memcpy(status, &now, size);
  });
}

graft_error* graft_session_describe(graft_session* session, graft_results** results) {
  return call_for_results(session, results, &Session::describe_to);
}

size_t graft_results_count(const graft_results* results) {
  return results == nullptr ? 0 : results->entries.size();
}

const graft_result* graft_results_at(const graft_results* results, size_t index) {
  return index < graft_results_count(results) ? &results->entries[index].result : nullptr;
}

const graft_result* graft_results_find(const graft_results* results, const char* name) {
  for (size_t index = 0; name != nullptr && index < graft_results_count(results); ++index) {
    if (results->entries[index].name == name) return &results->entries[index].result;
  }
  return nullptr;
}

graft_error* graft_results_share(const graft_results* results, size_t index,
                                 DLManagedTensorVersioned** tensor) {
  return guarded([&] {
    DLManagedTensorVersioned*& out = required(tensor, "tensor");
    out = required(results, "results").share(index);
  });
}

void graft_results_free(graft_results* results) { delete results; }
