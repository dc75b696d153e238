#include "distributed/group.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <nlohmann/json.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <regex>

#include "base/log.h"
#include "distributed/backends.h"
#include "tensor/errors.h"

namespace graft::core {
namespace {

std::chrono::milliseconds milliseconds(double seconds) {
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

/// The first sentence of what Gloo says, without its source file.
std::string cause(const std::exception& error) {
  const std::string text = std::regex_replace(describe(error), std::regex(R"(^\[[^\]]*\] )"), "");
  return log::verbose() ? text : text.substr(0, text.find(". "));
}

}  // namespace

struct Group::Backends {
  Store store;
  Backend cpu;
  Backend gpu;

  c10d::Backend& for_tensor(const Tensor& tensor) const { return tensor.is_cpu() ? *cpu : *gpu; }
};

Group::Group() = default;

Group::Group(Ranks ranks, double timeout) : ranks_(std::move(ranks)), timeout_(timeout) {
  if (size() == 1 && ranks_.store_socket < 0) return;
  if (!log::verbose()) FLAGS_caffe2_log_level = 3;  // c10d logs a stack for every attempt to connect.
  try {
    const Store store = rendezvous(ranks_, milliseconds(timeout));
    backends_ =
        std::make_unique<Backends>(Backends{store, make_gloo(store, ranks_, milliseconds(timeout)), {}});
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw Error("the ", size(), " ranks did not all meet at ", ranks_.address, ':', ranks_.port,
                " (distributed.timeout is ", duration_text(timeout), "): ", cause(error));
  }
}

Group::~Group() {
  // Closing a back end waits for its collectives, which after a failure may never end.
  if (std::uncaught_exceptions() > 0) {
    std::ignore = backends_.release();
  } else if (backends_ && backends_->gpu) {
    backends_->gpu->shutdown();
  }
}

void Group::use_gpus() {
  if (backends_) {
    backends_->gpu = make_nccl(c10::make_intrusive<c10d::PrefixStore>("nccl", backends_->store), ranks_,
                               milliseconds(timeout_));
  }
}

void Group::run_collective(const std::function<void()>& action) const {
  try {
    action();
  } catch (const std::exception& error) {
    throw Error("lost the other ranks: ", cause(error),
                ". One has failed (see its log), or was silent for distributed.timeout (",
                duration_text(timeout_), ").");
  }
}

std::function<void()> Group::start_all_reduce(const Tensor& tensor, uint32_t reduction) const {
  if (!backends_) return [] {};
  std::vector tensors{tensor};
  c10d::AllreduceOptions options;
  options.reduceOp = reduction == GRAFT_REDUCE_MAX ? c10d::ReduceOp::MAX : c10d::ReduceOp::SUM;
  c10::intrusive_ptr<c10d::Work> work;
  run_collective([&] { work = backends_->for_tensor(tensor).allreduce(tensors, options); });
  return [this, work] { run_collective([&] { work->wait(); }); };
}

void Group::all_reduce(const Tensor& tensor, uint32_t reduction) const {
  if (!backends_) return;
  if (reduction == GRAFT_REDUCE_MEAN && !tensor.is_floating_point())
    throw Error("the mean over ranks needs a floating-point tensor, not ", summary(tensor));
  const Tensor target = tensor.detach();
  const Tensor dense = target.contiguous();
  start_all_reduce(dense, reduction)();
  if (reduction == GRAFT_REDUCE_MEAN) dense.div_(size());
  if (!dense.is_same(target)) target.copy_(dense);
}

double Group::all_reduce(double number, uint32_t reduction) const {
  if (!backends_) return number;
  const Tensor tensor = at::zeros({1}, at::kDouble).fill_(number);
  all_reduce(tensor, reduction);
  return tensor.item<double>();
}

void Group::broadcast(at::TensorList tensors, int root) const {
  if (!backends_) return;
  // As bytes, so that tensors of all types can share a message.
  constexpr int64_t message_size = 64 << 20;
  c10d::BroadcastOptions options;
  options.rootRank = root;
  std::vector<Tensor> parts;
  std::vector<int64_t> sizes;
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    parts.push_back(tensor.variable_data().view(-1).view(at::kByte));
    bytes += sizes.emplace_back(parts.back().numel());
    if (bytes < message_size && &tensor != &tensors.back()) continue;

    std::vector message{at::cat(parts)};
    run_collective([&] { backends_->for_tensor(message[0]).broadcast(message, options)->wait(); });
    for (size_t i = 0; const Tensor& received : message[0].split_with_sizes(sizes))
      parts[i++].copy_(received);
    parts.clear();
    sizes.clear();
    bytes = 0;
  }
}

std::vector<NamedTensors> Group::collect(const NamedTensors& tensors) const {
  Json own = Json::array();
  for (const auto& [name, tensor] : tensors)
    own.push_back({name, dtype_code(tensor.scalar_type()), tensor.sizes().vec()});
  const std::vector<Json> layouts = gather(own);
  if (!is_main()) {
    for (const auto& [name, tensor] : tensors) {
      std::vector message{tensor.detach().cpu().contiguous()};
      if (tensor.numel() > 0) run_collective([&] { backends_->cpu->send(message, 0, /*tag=*/0)->wait(); });
    }
    return {};
  }
  std::vector<NamedTensors> all{tensors};
  for (int other = 1; other < size(); ++other) {
    NamedTensors& theirs = all.emplace_back();
    for (const Json& entry : layouts[static_cast<size_t>(other)]) {
      std::vector message{at::empty(entry[2].get<Shape>(), scalar_type(entry[1]))};
      if (message[0].numel() > 0)
        run_collective([&] { backends_->cpu->recv(message, other, /*tag=*/0)->wait(); });
      theirs[entry[0]] = message[0];
    }
  }
  return all;
}

std::vector<Json> Group::gather(const Json& value) const {
  if (!backends_) return {value};
  const std::vector<uint8_t> mine = Json::to_cbor(value);  // Unlike text, it carries NaN.
  const auto longest = static_cast<int64_t>(all_reduce(static_cast<double>(mine.size()), GRAFT_REDUCE_MAX));
  std::vector input{at::zeros({longest}, at::kByte)};
  std::ranges::copy(mine, input[0].mutable_data_ptr<uint8_t>());
  std::vector<std::vector<Tensor>> outputs{at::zeros({size(), longest}, at::kByte).unbind()};
  run_collective([&] { backends_->cpu->allgather(outputs, input)->wait(); });

  std::vector<Json> values;
  for (const Tensor& bytes : outputs[0]) {
    values.push_back(Json::from_cbor(bytes.const_data_ptr<uint8_t>(),
                                     bytes.const_data_ptr<uint8_t>() + longest, /*strict=*/false));
  }
  return values;
}

std::vector<Json> Group::run_and_gather(const std::function<Json()>& action) const {
  if (!backends_) return {action()};
  Json outcome;
  std::exception_ptr failure;
  try {
    outcome = {{"result", action()}};
  } catch (const std::exception& error) {
    failure = std::current_exception();
    outcome = {{"error", describe(error)},
               {"status", dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1}};
  }
  std::vector<Json> results;
  for (Json& theirs : gather(outcome)) {
    if (theirs.contains("error")) {
      const std::string message =
          str("rank ", results.size(), " failed: ", theirs["error"].get<std::string>());
      shared_failure_ = std::ssize(results) == rank()
                            ? failure
                            : std::make_exception_ptr(PeerError(theirs["status"], message));
      std::rethrow_exception(shared_failure_);
    }
    results.push_back(std::move(theirs["result"]));
  }
  return results;
}

}  // namespace graft::core
