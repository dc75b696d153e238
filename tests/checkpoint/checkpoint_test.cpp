#include "checkpoint/run_folder.h"
#include "support/support.h"

namespace graft::core {
namespace {

Snapshot snapshot_of(int64_t step) {
  return {{.step = step}, {{model_file, {{"net.weight", floats({2}, {1, static_cast<float>(step)})}}}}};
}

TEST(Checkpoint, EveryFlippedByteAndEveryCutIsDetected) {
  const Scratch scratch;
  write_checkpoint(scratch.path(), snapshot_of(3));
  Checkpoint(scratch.path()).verify();
  for (const char* name : {state_file, model_file}) {
    const std::string sound = read_file(scratch / name);
    for (size_t i = 0; i < sound.size(); ++i) {
      std::string flipped = sound;
      flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
      for (const std::string& damaged : {flipped, sound.substr(0, i)}) {
        scratch.write(name, damaged);
        ASSERT_THROW(Checkpoint(scratch.path()).verify(), DamagedCheckpoint) << name << " at byte " << i;
      }
    }
    scratch.write(name, sound);
  }
}

TEST(Checkpoint, ANewerFormatIsRefusedAndNotPassedOver) {
  const Scratch scratch;
  const CheckpointStore store(scratch.path());
  store.publish(snapshot_of(1));
  Snapshot newer = snapshot_of(2);
  newer.state.format = checkpoint_format + 1;
  store.publish(newer);
  EXPECT_THAT(input_error([&] { store.newest_valid(); }), HasSubstr("use a newer graft"));
}

TEST(CheckpointStore, KeepsTheNewestThePinnedAndTheBest) {
  const Scratch scratch;
  const CheckpointStore store(scratch.path());
  for (const int64_t step : {1, 2, 3, 9, 10, 100'000'000}) store.publish(snapshot_of(step));
  store.retain({.newest = 2, .pinned = {1}, .best = 3});
  EXPECT_THAT(store.steps(), ElementsAre(1, 3, 10, 100'000'000));
  EXPECT_EQ(Checkpoint(store.best_link()).step(), 3);
}

TEST(CheckpointStore, RecoversFromAKillBetweenTwoRenames) {
  const Scratch scratch;
  const CheckpointStore store(scratch.path());
  store.publish(snapshot_of(5));
  fs::rename(store.path_of(5), scratch / ".step-00000005.replaced");
  scratch.write(".step-00000005.partial/model.safetensors", "half");
  store.recover();
  EXPECT_THAT(list_folder(scratch.path()), ElementsAre(store.path_of(5)));
  EXPECT_NO_THROW(Checkpoint(store.path_of(5)).verify());
}

}  // namespace
}  // namespace graft::core
