// That a source's items form batches, and depend on nothing but their index and seed.
#include <future>

#include "check/checks.h"
#include "check/harness.h"

namespace graft::core {
namespace {

struct OpenSource {
  explicit OpenSource(const CheckTarget& target)
      : config(target.config),
        registry(plugin_search_path(target.plugin_path)),
        data(config.root()["data"]["train"], registry) {
    if (!target.user_config) config.reject_unknown();
    data.open();
  }

  /// Up to 16, from the first to the last.
  std::vector<int64_t> spread() const {
    std::vector<int64_t> indices(static_cast<size_t>(std::min<int64_t>(data.size(), 16)));
    for (int64_t i = 0; int64_t& index : indices)
      index = i++ * (data.size() - 1) / std::max<int64_t>(std::ssize(indices) - 1, 1);
    return indices;
  }

  Sample item(int64_t index) const { return data.get(index, Key(0) / index); }

  Config config;
  Registry registry;
  Dataset data;
};

}  // namespace

void open_source(const CheckTarget& target) { const OpenSource source(target); }

std::string check_items(const CheckTarget& target) {
  return target.isolated([&] {
    const OpenSource source(target);
    std::vector<Sample> samples;
    for (const int64_t index : source.spread()) samples.push_back(source.item(index));
    for (const auto& [field, array] : source.data.collate(samples)) {
      if (!to_tensor(array).isfinite().all().item<bool>())
        throw Error("the field '", field, "' is not finite");
    }
    return Json(source.data.summary());
  });
}

std::string check_source_repeatable(const CheckTarget& target) {
  const auto read = [&](bool at_once) {
    return target.isolated([&] {
      const OpenSource source(target);
      std::vector<int64_t> indices = source.spread();
      if (at_once) std::ranges::reverse(indices);
      std::map<int64_t, std::future<Sample>> items;
      for (const int64_t index : indices) {
        items[index] = std::async(at_once ? std::launch::async : std::launch::deferred,
                                  [&, index] { return source.item(index); });
      }
      Json hashes;
      for (auto& [index, item] : items) hashes[str("item ", index)] = fingerprint_of(item.get().fields);
      return hashes;
    });
  };
  expect_same(read(false), read(true), "on several threads and in another order, it gives other items");
  return "";
}

std::string check_source_leaks(const CheckTarget& target) {
  return target.isolated([&] {
    {
      const OpenSource source(target);
      for (const int64_t index : source.spread()) source.item(index);
    }
    expect_no_handles();
    return Json("");
  });
}

}  // namespace graft::core
