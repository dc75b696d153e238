// A model that shows a program what it was given, and fails on request.
#include <graft/graft.hpp>

namespace {

using namespace graft;

struct Mirror {
  std::string fails_in;
  Tensor gain;

  explicit Mirror(const Spec& spec)
      : fails_in(spec.options().text("fails_in", "", "The hook that throws; `forward` does so at step 3.")) {
    fail_in("create");
    spec.slot("copy", GRAFT_SLOT_PAIR, "x against y.");
    spec.defaults("losses.copy", "{use: l2}");
  }

  void fail_in(const std::string& hook) const {
    if (hook == fails_in) throw Error("the mirror has cracked in " + hook);
  }

  void build(const Builder& builder) {
    fail_in("build");
    gain = builder.network().parameter("gain", ones(builder.shape("x")));
  }

  void forward(const Context& context) const {
    if (context.step() == 3) fail_in("forward");
    const Tensor noisy = dropout(context.batch()["x"], 0.25, /*train=*/true);
    context.fill("copy", {{"prediction", noisy * gain}, {"target", context.batch()["y"]}});
  }

  void predict(const Context& context, const Map& outputs) const {
    fail_in("predict");
    const Tensor x = context.batch()["x"];
    graft_tensor_info info{sizeof info};
    host().tensor_describe(x.handle(), &info);
    outputs.set("y", x * gain);
    outputs.set("x", x);
    outputs.set("gain", gain.expand_as(x));
    outputs.set("address", full({x.size(0)}, reinterpret_cast<int64_t>(info.data), DType::i64));
  }

  void sample(const Context& context) const {
    fail_in("sample");
    context.emit_tensor("x", context.input()["x"]);
    context.emit_text("note", "as given");
  }
};

}  // namespace

GRAFT_MODEL(mirror, Mirror, "A test model for programs that embed graft.");
