// The limits on what a file may ask for. docs/formats.md has the same table.
#pragma once

#include <cstddef>
#include <cstdint>

namespace graft::core::bounds {

constexpr int64_t pixels = int64_t{1} << 28;
constexpr int jpeg_scans = 500;
constexpr int64_t tiff_block = int64_t{1} << 31;
constexpr int tiff_pages = 256;

constexpr int64_t audio_frames = int64_t{1} << 30;
constexpr int64_t sample_rate = 10'000'000;

constexpr size_t rank = 64;
constexpr uint64_t safetensors_header = 32 << 20;
constexpr uint64_t npy_header = 1 << 20;
constexpr uint64_t zip_directory = 64 << 20;

constexpr uint64_t pickle_bytes = 1 << 30;
constexpr size_t pickle_steps = 1 << 24;
constexpr size_t pickle_stack = 1 << 20;
constexpr size_t pickle_objects = 1 << 21;
constexpr size_t pickle_depth = 200;
constexpr size_t tensors = 1 << 17;
constexpr size_t tensor_name_bytes = 64 << 20;

/// The bytes that a file may turn into, by decompression, repeating strides or shared references.
constexpr uint64_t expansion(uint64_t file_size) { return (uint64_t{256} << 20) + (64 * file_size); }

}  // namespace graft::core::bounds
