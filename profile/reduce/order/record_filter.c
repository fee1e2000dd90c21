#include "profile/reduce/order/record_filter.h"

#include "profile/base/overflow.h"
#include "profile/model/clue_table.h"
#include "tape/rank.h"

/* A record beyond these limits is malformed. They also keep sums far from overflow. */
#define MAX_TIME (INT64_C(1) << 62)

enum {
    MAX_DEVICE = 4095,
    MAX_NAMED_THREADS = 1 << 16,
};

static bool is_amount(int64_t value)
{
    return is_within(value, MAX_AMOUNT);
}

static bool is_device(int64_t device)
{
    return device >= HOST_DEVICE && device <= MAX_DEVICE;
}

static bool is_activity(int64_t activity)
{
    return activity >= 0 && activity < TAPE_ACTIVITY_COUNT;
}

static bool is_valid(const struct tape_record *record)
{
    if (record->time < 0 || record->time >= MAX_TIME)
        return false;
    switch (record->kind) {
    case TAPE_WORK:
        return record->work.kind >= TAPE_KERNEL && record->work.kind <= TAPE_MEMSET &&
               record->work.start < MAX_TIME && record->work.duration < MAX_AMOUNT &&
               is_amount(record->work.bytes) && record->work.device >= 0 &&
               record->work.device <= INT32_MAX;
    case TAPE_BLOCK:
    case TAPE_POOL_BLOCK:
    case TAPE_OUT_OF_MEMORY:
        return is_device(record->block.device) && is_amount(record->block.bytes) &&
               is_amount(record->block.allocated) && is_amount(record->block.reserved);
    case TAPE_DRIVER_MEMORY:
        return is_device(record->driver_memory.device) && is_amount(record->driver_memory.bytes) &&
               is_amount(record->driver_memory.pool_bytes) && record->driver_memory.when >= 0 &&
               record->driver_memory.when < MAX_TIME;
    case TAPE_FAILED_REQUEST:
        return is_device(record->failed_request.device) && record->failed_request.bytes >= 0 &&
               is_amount(record->failed_request.bytes);
    case TAPE_SAMPLE:
        return is_activity(record->sample.activity) && record->sample.since >= 0 &&
               record->sample.since <= record->time &&
               is_amount(record->time - record->sample.since);
    case TAPE_THREAD_STACK:
        return is_activity(record->thread_stack.activity) && record->thread_stack.since >= 0 &&
               record->thread_stack.since <= record->time;
    case TAPE_OPERAND:
        return (uint64_t)record->operand.position < TAPE_MAX_OPERANDS &&
               (uint64_t)record->operand.rank <= TAPE_MAX_RANK;
    case TAPE_COMPILED_OP:
        return (uint64_t)(record->compiled_op.flops | record->compiled_op.bytes) <
               MAX_SUM_OF_FIGURES;
    case TAPE_VIRTUAL_MEMORY:
        return is_device(record->virtual_memory.device) && record->virtual_memory.bytes >= 0 &&
               is_amount(record->virtual_memory.bytes);
    case TAPE_COLLECTIVE:
        return is_amount(record->collective.bytes) && record->collective.peer >= 0 &&
               record->collective.peer <= TAPE_MAX_RANKS &&
               is_amount(record->collective.group_size);
    case TAPE_PEAK:
        return is_device(record->peak.device) && is_amount(record->peak.allocated) &&
               is_amount(record->peak.reserved) && record->peak.when >= 0 &&
               record->peak.when < MAX_TIME;
    case TAPE_STEP_COUNT:
        return is_amount(record->step_count.steps);
    case TAPE_KEEP:
        return is_amount(record->keep.before);
    case TAPE_EXTRA_BUFFER:
        return is_amount(record->extra_buffer.bytes);
    case TAPE_LOSS:
        return is_amount(record->loss.count);
    default:
        return true;
    }
}

bool record_filter_takes(struct profile *profile, const struct tape_record *record)
{
    if (!is_valid(record)) {
        profile_add_loss(profile, "malformed_records", 1);
    } else if (record->kind == TAPE_LOSS) {
        profile_add_loss(profile, profile_text(profile, record->loss.cause), record->loss.count);
    } else if (record->kind == TAPE_WARNING) {
        arrput(profile->warnings, (struct warning){.text = record->text.text});
    } else if (record->kind == TAPE_CLUE) {
        clues_add_record(profile, &record->clue);
    } else if (record->kind == TAPE_THREAD_NAME) {
        if (arrlen(profile->threads) < MAX_NAMED_THREADS)
            arrput(profile->threads,
                   ((struct thread_name){.thread = record->thread, .name = record->text.text}));
    } else if (record->kind == TAPE_DEVICE) {
        struct device *device = profile_device(profile, record->device.device);
        device->name = record->device.name;
        device->uuid = record->device.uuid;
        device->memory_bytes = record->device.memory_bytes;
    } else if (record->kind == TAPE_PROCESS) {
        profile->process.pid = record->process.pid;
        profile->process.rank = record->process.rank;
        profile->process.world_size = record->process.world_size;
        profile->process.host = record->process.host;
        profile->process.program = record->process.program;
        profile->process.has_base_time = true;
        profile->process.base_time = record->process.epoch_offset;
        profile->recording.max_size = record->process.max_size;
        profile->recording.min_free = record->process.min_free;
        profile->recording.runner = record->process.runner;
        profile->recording.peak_flops = record->process.peak_flops;
        profile->recording.peak_bytes = record->process.peak_bytes;
    } else if (record->kind == TAPE_EXTRA_BUFFER) {
        profile->recording.extra_buffer_bytes += record->extra_buffer.bytes;
    } else {
        return false;
    }
    return true;
}
