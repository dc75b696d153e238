// What the host reads from a plugin: its manifest, its structs and its maps.
#include "abi/boundary.h"

#include "abi/host_table.h"
#include "abi/map.h"
#include "abi/operator_list.h"
#include "plugin/registry.h"
#include "support/support.h"

namespace graft::core {
namespace {

/// A plugin whose manifest has these records, which are separated by spaces here.
PluginFile with_manifest(std::string records) {
  std::string bytes = read_file(build_dir() / "tests/plugins/bad/roomy.so");
  const std::string room = "room=" + std::string(75, '.');
  std::ranges::replace(records, ' ', '\0');
  records.resize(room.size());
  const Scratch scratch;
  return read_plugin_file(scratch.write("roomy.so", bytes.replace(bytes.find(room), room.size(), records)));
}

TEST(Manifests, ALibraryNeedsTheNewestAbiOfItsParts) {
  EXPECT_EQ(with_manifest("abi=1.0 abi=1.0").problem, "");
  EXPECT_THAT(with_manifest("abi=1.99 abi=1.0").problem, HasSubstr("needs plugin ABI 1.99"));
  EXPECT_THAT(with_manifest("abi=1.0 abi=1.99").problem, HasSubstr("needs plugin ABI 1.99"));
  EXPECT_THAT(with_manifest("abi=2.0 abi=1.0").problem, HasSubstr("has parts for plugin ABI 2 and for 1"));
  EXPECT_THAT(with_manifest("abi=new abi=1.0").problem, HasSubstr("ABI version is not of the form 1.0"));
  EXPECT_THAT(with_manifest("abi=1.0 libtorch=1.13.1 libtorch=" + libtorch_version()).problem,
              HasSubstr("has parts for LibTorch 1.13.1 and for 2."));
}

TEST(Manifests, TheFirstStatedNameAndVersionCount) {
  const Manifest manifest =
      with_manifest("abi=1.0 name= version=0.0.0 name=a version=1.2 name=b version=3.4 version=0.0.0")
          .manifest;
  EXPECT_EQ(manifest.name, "a");
  EXPECT_EQ(manifest.version, "1.2");
  EXPECT_EQ(with_manifest("abi=1.0 name=").manifest.name, "roomy");
}

TEST(Structs, ADescriptionNeedsASizeAndStaysWithinIt) {
  const Tensor tensor = to_tensor(floats({1, 2}, {3, 4}));
  graft_tensor_info info{};
  const std::unique_ptr<graft_error> error(host_table().tensor_describe(lend(tensor), &info));
  ASSERT_NE(error, nullptr);
  EXPECT_THAT(error->message, HasSubstr("struct_size of 0"));

  info.struct_size = offsetof(graft_tensor_info, shape);
  ASSERT_EQ(host_table().tensor_describe(lend(tensor), &info), nullptr);
  EXPECT_EQ(info.rank, 2);
  EXPECT_EQ(info.shape, nullptr);
}

// A map that searches its entries one by one does not finish this within the tests' time limit.
TEST(Maps, ManyEntriesKeepTheirOrderAndWhatWasBorrowed) {
  constexpr int64_t count = 300'000;
  const graft_host& host = host_table();
  Map map;
  const auto set = [&](const std::string& key, const graft_value& value) {
    ASSERT_EQ(host.map_set(&map, key.c_str(), &value), nullptr);
  };
  set("z", {GRAFT_VALUE_STRING, 0, {.string = "kept"}});
  const char* borrowed_key = host.map_key(&map, 0);
  graft_value borrowed;
  host.map_get(&map, "z", &borrowed);

  for (int64_t i = 1; i <= count; ++i) set(std::to_string(i), {GRAFT_VALUE_INT, 0, {.integer = i}});
  set("7", {GRAFT_VALUE_INT, 0, {.integer = 7}});
  for (int64_t i = 1; i <= count; ++i) {
    graft_value value;
    ASSERT_EQ(host.map_get(&map, host.map_key(&map, static_cast<size_t>(i)), &value), 1);
    ASSERT_EQ(value.as.integer, i);
  }
  EXPECT_EQ(host.map_key(&map, count + 1), nullptr);
  EXPECT_STREQ(borrowed_key, "z");
  EXPECT_STREQ(borrowed.as.string, "kept");
}

TEST(Released, NoOperatorHasGone) {
  const OperatorList today = read_operator_list(source_dir() / "sdk/operators.txt");
  for (const char* release : {"1.0", "1.1"}) {
    const OperatorList released =
        read_operator_list(source_dir() / "tests/released" / release / "operators.txt");
    ASSERT_GT(released.typed.size(), 300);
    EXPECT_THAT(today.all, ::testing::IsSupersetOf(released.all));
    EXPECT_THAT(today.typed, ::testing::IsSupersetOf(released.typed));
  }
}

}  // namespace
}  // namespace graft::core
