// Archives and configs that the `exported` plugin must refuse, with the cause and the way out.
#include "exported/exported_support.h"

namespace graft::core {
namespace {

class ExportedRefusal : public Exported {
 protected:
  /// Nothing is trained or saved.
  ::testing::AssertionResult is_refused(const Words& overrides, const std::string& cause) const {
    const Outcome outcome = train(smoke_config("exported"), "run", overrides);
    EXPECT_TRUE(folder("run").checkpoints().steps().empty());
    fs::remove_all(here / "run");
    return fails(outcome, 2, cause);
  }

  /// The overrides for the smoke archive with every `from` in one member replaced.
  Words edited(const std::string& from, const std::string& to,
               const std::string& member = "models/model.json") const {
    Members members = members_of("smoke.pt2");
    std::string& text = members.at(member);
    EXPECT_THAT(text, HasSubstr(from));
    for (size_t place = 0; (place = text.find(from, place)) != std::string::npos; place += to.size())
      text.replace(place, from.size(), to);
    write_archive("edited.pt2", members);
    return {"model.path=edited.pt2"};
  }
};

TEST_F(ExportedRefusal, NamesAnOperatorWithItsModuleAndLine) {
  const Outcome outcome = train(smoke_config("exported"), "run", edited("aten.relu_.", "aten.made_up."));
  EXPECT_TRUE(
      fails(outcome, 2, "unknown operator aten::made_up (in the module blocks.1, at make_inputs.py:"));
  EXPECT_THAT(outcome.err, HasSubstr("return self.fc(self.dropout("));
  EXPECT_TRUE(
      is_refused(edited("aten.relu_.", "aten.from_file."), "aten::from_file (in the module blocks.1"));
  EXPECT_TRUE(is_refused(edited("aten.relu_.", "aten._print."), "which is not allowed"));
  EXPECT_TRUE(is_refused(edited("torch.ops.aten.relu_.default", "torch.ops.graft.pixel_mean.default"),
                         "unknown operator graft::"));
  EXPECT_TRUE(is_refused(edited(R"("name": "weight")", R"("name": "input")"), "the argument 'input' twice"));
  EXPECT_TRUE(is_refused(edited("torch.ops.aten.relu_.default", "os.system"), "graft runs no Python"));
  EXPECT_TRUE(is_refused(edited(R"("as_ints": [2, 2])", R"("as_ints": [1, 1])"),
                         "the graph fails in the module fc, at make_inputs.py:"));
}

TEST_F(ExportedRefusal, TakesNoGraphOfAnotherSchemaOrMode) {
  EXPECT_TRUE(is_refused(edited(R"("major": 8)", R"("major": 9)"),
                         "schema version 9, but this graft reads version 8"));
  const Words in_eval_mode = edited(R"("as_bool": true)", R"("as_bool": false)");
  EXPECT_TRUE(is_refused(in_eval_mode, "exported in eval mode"));
  EXPECT_TRUE(succeeds(train(smoke_config("exported"), "meant",
                             in_eval_mode + Words{"model.train_in_eval_mode=true", "train.steps=1"})));
  EXPECT_TRUE(is_refused({"model.eval_path=smoke.pt2"}, "exported in training mode"));
}

TEST_F(ExportedRefusal, TakesNoDamagedArchive) {
  const std::string whole = read_file(here / "smoke.pt2");
  here.write("cut.pt2", whole.substr(0, whole.size() / 2));
  EXPECT_TRUE(is_refused({"model.path=cut.pt2"}, "it is truncated"));

  std::string inflated = whole;
  inflated.replace(inflated.find(zip::directory_entry_magic) + 24, 4, "\0\0\0\x7F", 4);
  here.write("huge.pt2", inflated);
  EXPECT_TRUE(is_refused({"model.path=huge.pt2"}, "expand past the limit"));

  const std::string index = "data/weights/model_weights_config.json";
  EXPECT_TRUE(
      is_refused(edited(R"("storage_offset": {"as_int": 0})", R"("storage_offset": {"as_int": 1})", index),
                 "bytes, but has"));
  EXPECT_TRUE(
      is_refused(edited(R"("use_pickle": false)", R"("use_pickle": true)", index), "a pickled object"));
  EXPECT_TRUE(is_refused(edited(R"("nodes": [)", R"("nodes": )" + std::string(1000, '[')),
                         "past the limit of 200 levels"));
}

TEST_F(ExportedRefusal, TakesNoDataThatDoesNotFit) {
  EXPECT_TRUE(is_refused({"data.train.size=32"},
                         "[N, 3, 32, 32], but the graph's input 'image' was exported for [N, 3, 16, 16]"));
  EXPECT_TRUE(is_refused({"model.task=segmentation"},
                         "needs logits [N, classes, H, W], but its output '0' is [N, 10]"));
  EXPECT_TRUE(is_refused({"model.classes=4"},
                         "the field 'label' has the value 4, but the model's classes are 0 to 3"));
  EXPECT_TRUE(is_refused({"model.lora={rank: 2, match: [q_proj]}"}, "fits none of: stem, blocks.2, fc"));
}

TEST_F(ExportedRefusal, HoldsABatchToTheGuardsOfTheTrace) {
  const std::string even = "(L['image'].size()[0] % 2) == 0 or L['image'].size()[2] // 3 - 1 > 2**2";
  const Words guarded =
      edited(R"("guards_code": [])", R"("guards_code": )" + to_text(Json{"print(1) == 2", even}));
  EXPECT_TRUE(
      is_refused(guarded + Words{"train.batch_size=5"}, even + ", but it is given image [5, 3, 16, 16]"));
  EXPECT_TRUE(succeeds(
      train(smoke_config("exported"), "even", guarded + Words{"train.steps=1", "data.val.limit=17"})));
}

TEST_F(ExportedRefusal, ValidatesNoGraphWithOtherRandomness) {
  const std::string file = config("path: dense.pt2, task: regression", "pictures", 2);
  EXPECT_TRUE(fails(train(file, "run"), 2, "name that file in model.eval_path"));
  const Outcome unvalidated = train(file, "other", {"data.val=null"});
  EXPECT_TRUE(succeeds(unvalidated));
  EXPECT_THAT(unvalidated.err,
              HasSubstr("no samples are made, because the graph draws random numbers with aten::bernoulli_"));
}

}  // namespace
}  // namespace graft::core
