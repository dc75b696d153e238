// Setting the process up to compute: device, memory, kernels, threads, determinism and precision.
#pragma once

#include "data/dataset.h"
#include "distributed/ranks.h"
#include "plugin/map.h"
#include "train/settings.h"

namespace graft::core {

class Experiment;

struct Hardware {
  std::string device;   ///< "cpu" or "cuda:0".
  int64_t threads = 1;  ///< For computing.
  int64_t workers = 1;  ///< For loading, unless the config says otherwise.
};

int gpu_count();

/// Results depend on the number of threads, so a resume passes the one that its checkpoint records.
Hardware set_up_device(Experiment& experiment, const Ranks& ranks = {}, int64_t recorded_threads = 0);

at::ScalarType forward_type(const TrainSettings& settings);

/// Seeds LibTorch's own generators.
void seed_generator(Key key);

/// Gives pinned memory if the run is on a GPU.
BatchAllocator batch_allocator();

/// The batch on the run's device. A GPU copies it on a side stream, while earlier work still runs;
/// the arrays must last until the device has next been waited for.
Map upload(const Arrays& fields);

}  // namespace graft::core
