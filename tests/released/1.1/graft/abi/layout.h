/* Pins the offset and size of every member, on the 64-bit targets that graft supports. A compiler
 * or flag that lays the structs out differently fails here. A released GRAFT_PIN never changes; a
 * new member adds one and raises its struct's GRAFT_PIN_SIZE. */
#ifndef GRAFT_ABI_LAYOUT_H
#define GRAFT_ABI_LAYOUT_H
/* NOLINTBEGIN(modernize-*, bugprone-sizeof-expression, bugprone-macro-parentheses): this is C. */

#include <graft/abi/components.h>
#include <graft/abi/entry.h>
#include <graft/abi/metric.h>
#include <graft/abi/optimizer.h>
#include <graft/abi/reporter.h>
#include <graft/abi/schedule.h>
#include <graft/abi/transform.h>

/* C99 has no static_assert: an array of negative size stands in for it. */
#ifdef __cplusplus
#define GRAFT_STATIC_ASSERT(name, condition) static_assert(condition, #name)
#else
#define GRAFT_STATIC_ASSERT(name, condition) typedef char name[(condition) ? 1 : -1]
#endif

#define GRAFT_PIN(type, member, offset, size)  \
  GRAFT_STATIC_ASSERT(type##_##member##_moved, \
                      offsetof(type, member) == (offset) && sizeof(((type*)0)->member) == (size))
#define GRAFT_PIN_SIZE(type, size) GRAFT_STATIC_ASSERT(type##_changed_size, sizeof(type) == (size))

GRAFT_PIN(graft_value, kind, 0, 4);
GRAFT_PIN(graft_value, count, 4, 4);
GRAFT_PIN(graft_value, as, 8, 16);
GRAFT_PIN_SIZE(graft_value, 24);

GRAFT_PIN(graft_tensor_info, struct_size, 0, 4);
GRAFT_PIN(graft_tensor_info, dtype, 4, 4);
GRAFT_PIN(graft_tensor_info, rank, 8, 4);
GRAFT_PIN(graft_tensor_info, requires_grad, 12, 4);
GRAFT_PIN(graft_tensor_info, shape, 16, 8);
GRAFT_PIN(graft_tensor_info, strides, 24, 8);
GRAFT_PIN(graft_tensor_info, data, 32, 8);
GRAFT_PIN_SIZE(graft_tensor_info, 40);

GRAFT_PIN(graft_option, struct_size, 0, 4);
GRAFT_PIN(graft_option, scope, 4, 4);
GRAFT_PIN(graft_option, kind, 8, 4);
GRAFT_PIN(graft_option, flags, 12, 4);
GRAFT_PIN(graft_option, name, 16, 8);
GRAFT_PIN(graft_option, help, 24, 8);
GRAFT_PIN(graft_option, fallback, 32, 24);
GRAFT_PIN(graft_option, min, 56, 8);
GRAFT_PIN(graft_option, max, 64, 8);
GRAFT_PIN(graft_option, choices, 72, 8);
GRAFT_PIN_SIZE(graft_option, 80);

GRAFT_PIN(graft_stage, struct_size, 0, 4);
GRAFT_PIN(graft_stage, repeat, 4, 4);
GRAFT_PIN(graft_stage, name, 8, 8);
GRAFT_PIN(graft_stage, every, 16, 8);
GRAFT_PIN_SIZE(graft_stage, 24);

GRAFT_PIN(graft_phase, struct_size, 0, 4);
GRAFT_PIN(graft_phase, flags, 4, 4);
GRAFT_PIN(graft_phase, name, 8, 8);
GRAFT_PIN(graft_phase, network, 16, 8);
GRAFT_PIN_SIZE(graft_phase, 24);

GRAFT_PIN(graft_slot, struct_size, 0, 4);
GRAFT_PIN(graft_slot, flags, 4, 4);
GRAFT_PIN(graft_slot, name, 8, 8);
GRAFT_PIN(graft_slot, kind, 16, 8);
GRAFT_PIN(graft_slot, phase, 24, 8);
GRAFT_PIN(graft_slot, help, 32, 8);
GRAFT_PIN_SIZE(graft_slot, 40);

GRAFT_PIN(graft_state, struct_size, 0, 4);
GRAFT_PIN(graft_state, role, 4, 4);
GRAFT_PIN(graft_state, network, 8, 8);
GRAFT_PIN(graft_state, name, 16, 8);
GRAFT_PIN(graft_state, initial, 24, 8);
GRAFT_PIN(graft_state, rate_scale, 32, 8);
GRAFT_PIN(graft_state, flags, 40, 8);
GRAFT_PIN_SIZE(graft_state, 48);

GRAFT_PIN(graft_context, struct_size, 0, 4);
GRAFT_PIN(graft_context, training, 4, 4);
GRAFT_PIN(graft_context, step, 8, 8);
GRAFT_PIN(graft_context, total_steps, 16, 8);
GRAFT_PIN(graft_context, rank, 24, 4);
GRAFT_PIN(graft_context, world_size, 28, 4);
GRAFT_PIN(graft_context, phase, 32, 8);
GRAFT_PIN(graft_context, batch_size, 40, 8);
GRAFT_PIN(graft_context, share, 48, 8);
GRAFT_PIN(graft_context, batch, 56, 8);
GRAFT_PIN(graft_context, carried, 64, 8);
GRAFT_PIN(graft_context, input_name, 72, 8);
#if GRAFT_ABI_MINOR >= 1
GRAFT_PIN(graft_context, first_sample, 80, 8);
GRAFT_PIN_SIZE(graft_context, 88);
#else
GRAFT_PIN_SIZE(graft_context, 80);
#endif

GRAFT_PIN(graft_draw, struct_size, 0, 4);
GRAFT_PIN(graft_draw, distribution, 4, 4);
GRAFT_PIN(graft_draw, flags, 8, 4);
GRAFT_PIN(graft_draw, rank, 12, 4);
GRAFT_PIN(graft_draw, name, 16, 8);
GRAFT_PIN(graft_draw, shape, 24, 8);
GRAFT_PIN(graft_draw, limit, 32, 8);
GRAFT_PIN(graft_draw, index, 40, 8);
GRAFT_PIN_SIZE(graft_draw, 48);

GRAFT_PIN(graft_artefact, struct_size, 0, 4);
GRAFT_PIN(graft_artefact, kind, 4, 4);
GRAFT_PIN(graft_artefact, name, 8, 8);
GRAFT_PIN(graft_artefact, value, 16, 24);
GRAFT_PIN(graft_artefact, flags, 40, 4);
GRAFT_PIN(graft_artefact, columns, 44, 4);
GRAFT_PIN(graft_artefact, sample_rate, 48, 8);
GRAFT_PIN_SIZE(graft_artefact, 56);

GRAFT_PIN(graft_term, struct_size, 0, 4);
GRAFT_PIN(graft_term, flags, 4, 4);
GRAFT_PIN(graft_term, name, 8, 8);
GRAFT_PIN(graft_term, slot, 16, 8);
GRAFT_PIN(graft_term, weight, 24, 8);
GRAFT_PIN(graft_term, value, 32, 8);
GRAFT_PIN(graft_term, options, 40, 8);
GRAFT_PIN_SIZE(graft_term, 48);

GRAFT_PIN(graft_model, struct_size, 0, 4);
GRAFT_PIN(graft_model, flags, 4, 4);
GRAFT_PIN(graft_model, help, 8, 8);
GRAFT_PIN(graft_model, create, 16, 8);
GRAFT_PIN(graft_model, destroy, 24, 8);
GRAFT_PIN(graft_model, build, 32, 8);
GRAFT_PIN(graft_model, forward, 40, 8);
GRAFT_PIN(graft_model, loss, 48, 8);
GRAFT_PIN(graft_model, sample, 56, 8);
GRAFT_PIN(graft_model, evaluate, 64, 8);
GRAFT_PIN(graft_model, summarize, 72, 8);
GRAFT_PIN(graft_model, after_update, 80, 8);
GRAFT_PIN(graft_model, weigh, 88, 8);
GRAFT_PIN(graft_model, import_weights, 96, 8);
#if GRAFT_ABI_MINOR >= 1
GRAFT_PIN(graft_model, export_weights, 104, 8);
GRAFT_PIN(graft_model, export_archive, 112, 8);
GRAFT_PIN(graft_model, export_folder, 120, 8);
GRAFT_PIN(graft_model, predict, 128, 8);
GRAFT_PIN_SIZE(graft_model, 136);
#else
GRAFT_PIN_SIZE(graft_model, 104);
#endif

GRAFT_PIN(graft_loss, struct_size, 0, 4);
GRAFT_PIN(graft_loss, flags, 4, 4);
GRAFT_PIN(graft_loss, help, 8, 8);
GRAFT_PIN(graft_loss, slot_kinds, 16, 8);
GRAFT_PIN(graft_loss, create, 24, 8);
GRAFT_PIN(graft_loss, destroy, 32, 8);
GRAFT_PIN(graft_loss, build, 40, 8);
GRAFT_PIN(graft_loss, loss, 48, 8);
GRAFT_PIN_SIZE(graft_loss, 56);

GRAFT_PIN(graft_source, struct_size, 0, 4);
GRAFT_PIN(graft_source, flags, 4, 4);
GRAFT_PIN(graft_source, help, 8, 8);
GRAFT_PIN(graft_source, create, 16, 8);
GRAFT_PIN(graft_source, destroy, 24, 8);
GRAFT_PIN(graft_source, open, 32, 8);
GRAFT_PIN(graft_source, get, 40, 8);
#if GRAFT_ABI_MINOR >= 1
GRAFT_PIN(graft_source, content, 48, 8);
GRAFT_PIN(graft_source, list, 56, 8);
GRAFT_PIN(graft_source, name, 64, 8);
GRAFT_PIN_SIZE(graft_source, 72);
#else
GRAFT_PIN_SIZE(graft_source, 48);
#endif

#if GRAFT_ABI_MINOR >= 1
GRAFT_PIN(graft_update, struct_size, 0, 4);
GRAFT_PIN(graft_update, forward_dtype, 4, 4);
GRAFT_PIN(graft_update, rate, 8, 8);
GRAFT_PIN(graft_update, weight_decay, 16, 8);
GRAFT_PIN(graft_update, count, 24, 8);
GRAFT_PIN(graft_update, names, 32, 8);
GRAFT_PIN(graft_update, parameters, 40, 8);
GRAFT_PIN(graft_update, gradients, 48, 8);
GRAFT_PIN(graft_update, states, 56, 8);
GRAFT_PIN_SIZE(graft_update, 64);

GRAFT_PIN(graft_optimizer, struct_size, 0, 4);
GRAFT_PIN(graft_optimizer, flags, 4, 4);
GRAFT_PIN(graft_optimizer, help, 8, 8);
GRAFT_PIN(graft_optimizer, weight_decay, 16, 8);
GRAFT_PIN(graft_optimizer, clip_norm, 24, 8);
GRAFT_PIN(graft_optimizer, create, 32, 8);
GRAFT_PIN(graft_optimizer, destroy, 40, 8);
GRAFT_PIN(graft_optimizer, open, 48, 8);
GRAFT_PIN(graft_optimizer, state, 56, 8);
GRAFT_PIN(graft_optimizer, update, 64, 8);
GRAFT_PIN_SIZE(graft_optimizer, 72);

GRAFT_PIN(graft_schedule_point, struct_size, 0, 4);
GRAFT_PIN(graft_schedule_point, flags, 4, 4);
GRAFT_PIN(graft_schedule_point, step, 8, 8);
GRAFT_PIN(graft_schedule_point, total_steps, 16, 8);
GRAFT_PIN(graft_schedule_point, warmup_steps, 24, 8);
GRAFT_PIN(graft_schedule_point, steps_per_epoch, 32, 8);
GRAFT_PIN(graft_schedule_point, peak, 40, 8);
GRAFT_PIN(graft_schedule_point, lengths, 48, 8);
GRAFT_PIN_SIZE(graft_schedule_point, 56);

GRAFT_PIN(graft_schedule, struct_size, 0, 4);
GRAFT_PIN(graft_schedule, flags, 4, 4);
GRAFT_PIN(graft_schedule, help, 8, 8);
GRAFT_PIN(graft_schedule, create, 16, 8);
GRAFT_PIN(graft_schedule, destroy, 24, 8);
GRAFT_PIN(graft_schedule, rate, 32, 8);
GRAFT_PIN_SIZE(graft_schedule, 40);

GRAFT_PIN(graft_transform, struct_size, 0, 4);
GRAFT_PIN(graft_transform, flags, 4, 4);
GRAFT_PIN(graft_transform, help, 8, 8);
GRAFT_PIN(graft_transform, create, 16, 8);
GRAFT_PIN(graft_transform, destroy, 24, 8);
GRAFT_PIN(graft_transform, open, 32, 8);
GRAFT_PIN(graft_transform, on_sample, 40, 8);
GRAFT_PIN(graft_transform, on_batch, 48, 8);
GRAFT_PIN_SIZE(graft_transform, 56);

GRAFT_PIN(graft_metric, struct_size, 0, 4);
GRAFT_PIN(graft_metric, flags, 4, 4);
GRAFT_PIN(graft_metric, help, 8, 8);
GRAFT_PIN(graft_metric, input_kinds, 16, 8);
GRAFT_PIN(graft_metric, create, 24, 8);
GRAFT_PIN(graft_metric, destroy, 32, 8);
GRAFT_PIN(graft_metric, build, 40, 8);
GRAFT_PIN(graft_metric, update, 48, 8);
GRAFT_PIN(graft_metric, compute, 56, 8);
GRAFT_PIN_SIZE(graft_metric, 64);

GRAFT_PIN(graft_reporter, struct_size, 0, 4);
GRAFT_PIN(graft_reporter, flags, 4, 4);
GRAFT_PIN(graft_reporter, help, 8, 8);
GRAFT_PIN(graft_reporter, create, 16, 8);
GRAFT_PIN(graft_reporter, destroy, 24, 8);
GRAFT_PIN(graft_reporter, start, 32, 8);
GRAFT_PIN(graft_reporter, metrics, 40, 8);
GRAFT_PIN(graft_reporter, artefact, 48, 8);
GRAFT_PIN(graft_reporter, flush, 56, 8);
GRAFT_PIN(graft_reporter, finish, 64, 8);
GRAFT_PIN_SIZE(graft_reporter, 72);
#endif

GRAFT_PIN(graft_host, struct_size, 0, 4);
GRAFT_PIN(graft_host, abi_major, 4, 2);
GRAFT_PIN(graft_host, abi_minor, 6, 2);
GRAFT_PIN(graft_host, extension, 8, 8);
GRAFT_PIN(graft_host, log, 16, 8);
GRAFT_PIN(graft_host, error_new, 24, 8);
GRAFT_PIN(graft_host, error_code, 32, 8);
GRAFT_PIN(graft_host, error_message, 40, 8);
GRAFT_PIN(graft_host, error_free, 48, 8);
GRAFT_PIN(graft_host, parallel_for, 56, 8);
GRAFT_PIN(graft_host, op_find, 64, 8);
GRAFT_PIN(graft_host, op_call, 72, 8);
GRAFT_PIN(graft_host, tensor_retain, 80, 8);
GRAFT_PIN(graft_host, tensor_release, 88, 8);
GRAFT_PIN(graft_host, tensor_describe, 96, 8);
GRAFT_PIN(graft_host, tensor_from_memory, 104, 8);
GRAFT_PIN(graft_host, tensor_to_dlpack, 112, 8);
GRAFT_PIN(graft_host, set_grad_mode, 120, 8);
GRAFT_PIN(graft_host, set_autocast, 128, 8);
GRAFT_PIN(graft_host, grad, 136, 8);
GRAFT_PIN(graft_host, attach_backward, 144, 8);
GRAFT_PIN(graft_host, map_new, 152, 8);
GRAFT_PIN(graft_host, map_free, 160, 8);
GRAFT_PIN(graft_host, map_key, 168, 8);
GRAFT_PIN(graft_host, map_get, 176, 8);
GRAFT_PIN(graft_host, map_set, 184, 8);
GRAFT_PIN(graft_host, function_new, 192, 8);
GRAFT_PIN(graft_host, function_retain, 200, 8);
GRAFT_PIN(graft_host, function_release, 208, 8);
GRAFT_PIN(graft_host, function_call, 216, 8);
GRAFT_PIN(graft_host, option, 224, 8);
GRAFT_PIN(graft_host, declare_network, 232, 8);
GRAFT_PIN(graft_host, declare_stage, 240, 8);
GRAFT_PIN(graft_host, declare_phase, 248, 8);
GRAFT_PIN(graft_host, declare_slot, 256, 8);
GRAFT_PIN(graft_host, declare_default, 264, 8);
GRAFT_PIN(graft_host, declare_method, 272, 8);
GRAFT_PIN(graft_host, declare_state, 280, 8);
GRAFT_PIN(graft_host, weights_read, 288, 8);
GRAFT_PIN(graft_host, model_open, 296, 8);
GRAFT_PIN(graft_host, slot_wanted, 304, 8);
GRAFT_PIN(graft_host, slot_set, 312, 8);
GRAFT_PIN(graft_host, draw, 320, 8);
GRAFT_PIN(graft_host, publish, 328, 8);
GRAFT_PIN(graft_host, metric, 336, 8);
GRAFT_PIN(graft_host, all_reduce, 344, 8);
GRAFT_PIN(graft_host, emit, 352, 8);
GRAFT_PIN(graft_host, sample_input, 360, 8);
GRAFT_PIN(graft_host, progress, 368, 8);
#if GRAFT_ABI_MINOR >= 1
GRAFT_PIN(graft_host, op_describe, 376, 8);
GRAFT_PIN(graft_host, set_autocast_dtype, 384, 8);
GRAFT_PIN(graft_host, zip_open, 392, 8);
GRAFT_PIN(graft_host, file_keep, 400, 8);
GRAFT_PIN(graft_host, files_kept, 408, 8);
GRAFT_PIN(graft_host, model_create, 416, 8);
GRAFT_PIN(graft_host, region, 424, 8);
GRAFT_PIN(graft_host, teacher_call, 432, 8);
GRAFT_PIN(graft_host, all_gather, 440, 8);
GRAFT_PIN(graft_host, all_reduce_with_grad, 448, 8);
GRAFT_PIN(graft_host, image_decode, 456, 8);
GRAFT_PIN(graft_host, audio_decode, 464, 8);
GRAFT_PIN(graft_host, mask_decode, 472, 8);
GRAFT_PIN_SIZE(graft_host, 480);
#else
GRAFT_PIN_SIZE(graft_host, 376);
#endif

GRAFT_PIN(graft_plugin, struct_size, 0, 4);
GRAFT_PIN(graft_plugin, abi_major, 4, 2);
GRAFT_PIN(graft_plugin, abi_minor, 6, 2);
GRAFT_PIN(graft_plugin, find, 8, 8);
GRAFT_PIN_SIZE(graft_plugin, 16);

/* NOLINTEND(modernize-*, bugprone-sizeof-expression, bugprone-macro-parentheses) */
#endif
