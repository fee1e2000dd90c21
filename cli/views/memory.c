#include "cli/views/memory.h"

#include "cli/views/caveats.h"
#include "cli/views/collector.h"
#include "cli/views/memory_reconciliation.h"
#include "cli/views/memory_remedies.h"
#include "profile/analysis/fitting/failure_words.h"
#include "profile/frameworks/framework.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

enum {
    HOLDERS_AT_A_FAILURE = 6,
    BLOCKS_AT_A_FAILURE = 3,
    GROWING_SITES = 5,
    HOLDERS_IN_A_SUMMARY = 10,
};

struct label memory_moment(const struct profile *profile, int64_t time)
{
    const struct step *within = profile_step_at(profile, time);
    const struct step *step = within ? within : profile_step_before(profile, time);
    struct short_text since = text_time(time - profile->process.first_time);
    bool has_times = !profile->recording.lacks_times;
    if (!step || !memory_has_steps(profile))
        return has_times ? text_label("%s into the run", since.text)
                         : text_label("outside any step");
    struct label place = text_label("%s step %" PRId64, within ? "in" : "after", step->number);
    return has_times ? text_label("%s into the run, %s", since.text, place.text) : place;
}

static void print_peak(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct short_text name = text_device(memory->device);
    const char *from = memory->level == LEVEL_DRIVER ? " from the driver"
                       : memory->level == LEVEL_POOL ? " from the program's pool"
                                                     : "";
    if (memory->peak_allocated == NONE)
        text_line(out, "%s peak memory: %s above the start of the trace, which has no totals",
                  name.text, text_bytes(memory->peak_net).text);
    else if (memory_is_lower_bound(profile, memory))
        text_line(out, "%s peak memory: %s or more, as this input leaves some blocks out",
                  name.text, text_bytes(memory->peak_allocated).text);
    else if (memory->peak_reserved != NONE)
        text_line(out, "%s peak memory: %s allocated, %s reserved", name.text,
                  text_bytes(memory->peak_allocated).text, text_bytes(memory->peak_reserved).text);
    else
        text_line(out, "%s peak memory: %s allocated%s", name.text,
                  text_bytes(memory->peak_allocated).text, from);
}

void memory_print_headlines(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct short_text name = text_device(memory->device);
    if (memory->events)
        print_peak(out, profile, memory);
    int64_t steady_peak;
    const struct step *steady = memory_steady_step(profile, memory, &steady_peak);
    if (steady)
        text_line(out, "%s after warm-up: %s allocated, in step %" PRId64, name.text,
                  text_bytes(steady_peak).text, steady->number);

    struct strings names = {0};
    struct folded_growth *growth = folded_growth(profile, memory, &names);
    int64_t rate = 0;
    array_for_each (site, growth)
        rate += site->sum.bytes_per_step;
    if (growth)
        text_line(out, "%s memory grows by %s a step, %s %s", name.text, text_bytes(rate).text,
                  arrlen(growth) > 1 ? "most at" : "at", memory_growth_label(profile, growth).text);
    arrfree(growth);
    strings_free(&names);

    garbage_print_headline(out, profile, memory);

    int64_t caught = memory_caught_failures(profile, memory);
    if (caught)
        text_line(out, "%s out-of-memory errors that the job caught: %" PRId64, name.text, caught);
}

static void print_level(FILE *out, int64_t bytes, const char *meaning)
{
    text_item(out, STYLE_PLAIN, text_label("%11s  ", text_bytes(bytes).text).text, "%s", meaning);
}

void memory_print_levels(FILE *out, const struct profile *profile, const struct snapshot *snapshot)
{
    text_title(out, "%s%s %s", text_device(snapshot->device).text,
               snapshot->purpose == SNAPSHOT_PEAK ? " at its peak," : ",",
               memory_moment(profile, snapshot->time).text);
    int64_t outside = memory_outside(profile, snapshot);
    print_level(out, snapshot->allocated,
                snapshot->level == LEVEL_DRIVER ? "allocated from the driver"
                : snapshot->level == LEVEL_POOL ? "in the pool's blocks"
                                                : "in tensors");
    if (snapshot->reserved != NONE)
        print_level(out, memory_cached(snapshot), "cached by the allocator, but unused");
    struct reconciliation whole;
    bool is_reconciled = reconciliation_for(profile, snapshot, &whole);
    if (outside != NONE) {
        print_level(out, outside,
                    snapshot->level == LEVEL_POOL
                        ? "not in those blocks"
                        : "outside the framework, in libraries such as NCCL");
        print_level(out, snapshot->driver,
                    is_reconciled
                        ? "in all"
                        : "in all; nvidia-smi shows more, since it also counts the CUDA context");
    }
    if (!is_reconciled)
        return;
    text_title(out, "%s as nvidia-smi sees it, %s", text_device(snapshot->device).text,
               memory_moment(profile, whole.time).text);
    reconciliation_print(out, &whole);
}

void memory_print_growth(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct strings names = {0};
    struct folded_growth *rows = folded_growth(profile, memory, &names);
    if (!rows)
        return;
    text_title(out, "Growing: what these nodes allocate is not freed");
    struct table table = {.ends_with_name = true, .has_paths = true};
    TABLE_ROW(&table, "per step", "live at the end", "since step", "node (source)");
    for (struct folded_growth *row = rows; row < rows + MIN(arrlen(rows), GROWING_SITES); row++)
        TABLE_ROW(&table, text_bytes(row->sum.bytes_per_step).text,
                  text_bytes(row->sum.live_bytes).text, text_count(row->sum.first_step).text,
                  memory_growth_label(profile, row).text);
    table_print(&table, out);
    garbage_print_doubt(out, profile, &rows->sum);
    arrfree(rows);
    strings_free(&names);
}

void memory_print_cause(FILE *out, const struct profile *profile, const struct snapshot *failure)
{
    struct short_text live = text_bytes(failure->allocated);
    struct short_text capacity = text_bytes(memory_capacity(profile, failure->device));
    struct short_text cached = text_bytes(MAX(memory_cached(failure), 0));
    if (garbage_print_cause(out, profile, failure))
        return;
    /* Neither the size of the host's memory nor its other users are known. */
    if (failure->device == HOST_DEVICE) {
        text_line(out, "Cause: the host refused the request. Live tensors hold %s.", live.text);
        return;
    }
    struct remedies remedies = remedies_of(profile, failure);
    int64_t others = crowding_bytes_at_failure(profile, failure);
    if (remedies.cause == CAUSE_OUTSIDE && others) {
        text_line(out, "Cause: other processes. They hold %s of the GPU's %s, and live tensors %s.",
                  text_bytes(others).text, capacity.text, live.text);
        return;
    }
    switch (remedies.cause) {
    case CAUSE_FRAGMENTATION:
        text_line(
            out,
            "Cause: fragmentation. Tensors hold %s, and %s more is cached but in smaller pieces.",
            live.text, cached.text);
        /* A ranked list begins with this setting. */
        if (!remedies.count)
            text_line(out, "Try %s.", framework_of(profile)->fragmentation_remedy);
        break;
    case CAUSE_REQUEST_TOO_LARGE:
        text_line(out, "Cause: the request alone is more than the GPU's %s. Live tensors hold %s.",
                  capacity.text, live.text);
        break;
    case CAUSE_OUTSIDE:
        text_line(out,
                  "Cause: live tensors, under a limit. They hold %s of the GPU's %s, with %s "
                  "cached. The rest is taken by another process or library, or is beyond this "
                  "process's memory fraction.",
                  live.text, capacity.text, cached.text);
        break;
    default:
        if (remedies.ends_growth)
            text_line(out, "Cause: live tensors. They hold %s, and were piling up.", live.text);
        else
            text_line(out,
                      "Cause: live tensors. They hold %s, and the %s in the allocator's cache is "
                      "too little for the request.",
                      live.text, cached.text);
    }
}

static bool is_fatal_failure(const struct snapshot *snapshot)
{
    return snapshot->purpose == SNAPSHOT_FAILURE && snapshot->is_fatal;
}

static void print_failure(FILE *out, const struct profile *profile, const struct snapshot *failure)
{
    const struct site *site = &profile->sites[failure->site];
    struct label tensor = shape_text(&failure->request.shape);
    fputc('\n', out);
    text_styled_line(out, STYLE_BAD, "OUT OF MEMORY on %s, %s", text_device(failure->device).text,
                     memory_moment(profile, failure->time).text);
    text_line(out, "%s was requested by %s%s%s", text_bytes(failure->requested).text,
              profile_node_name(profile, site->node), site->source ? " at " : "",
              stack_text_with_path(profile_text(profile, site->source)).text);
    if (failure->request.phase)
        text_line(out, "That was %s%s%s.", failure_moment_text(profile, failure).text,
                  *tensor.text ? ", for a tensor of " : "", tensor.text);
    if (failure->allocated) {
        memory_print_holder_table(out, profile, failure, BY_KIND, KIND_COUNT);
        fputc('\n', out);
        memory_print_holder_table(out, profile, failure, BY_HOLDER, HOLDERS_AT_A_FAILURE);
    }
    struct block_figures *blocks = memory_largest_blocks(profile, failure, BLOCKS_AT_A_FAILURE);
    if (array_find(block, blocks, block->shape.rank))
        memory_print_blocks(out, profile, failure, BLOCKS_AT_A_FAILURE);
    arrfree(blocks);
    struct reconciliation whole;
    if (reconciliation_for(profile, failure, &whole) && whole.other_processes > 0) {
        text_title(out, "%s just then, as nvidia-smi sees it", text_device(failure->device).text);
        reconciliation_print(out, &whole);
    }
    memory_print_cause(out, profile, failure);
}

static void print_remedies(FILE *out, const struct profile *profile, const struct snapshot *failure,
                           const struct remedies *remedies)
{
    struct label growth = failure_growth_text(profile, remedies);
    struct label advice = failure_advice_text(profile, failure, remedies);
    if (*growth.text)
        text_line(out, "%s", growth.text);
    if (*advice.text && failure->device != HOST_DEVICE)
        text_item(out, STYLE_GOOD, "", "%s", advice.text);
    remedies_print(out, "", remedies);
}

void memory_print_remedies(FILE *out, const struct profile *profile)
{
    array_for_each (failure, profile->snapshots) {
        if (!is_fatal_failure(failure) || !failure->request.phase)
            continue;
        struct remedies remedies = remedies_of(profile, failure);
        text_styled_line(out, STYLE_BAD, "Out of memory on %s %s.",
                         text_device(failure->device).text,
                         failure_moment_text(profile, failure).text);
        print_remedies(out, profile, failure, &remedies);
        fputc('\n', out);
    }
}

void memory_print_fatal_requests(FILE *out, const struct profile *profile)
{
    array_for_each (failure, profile->snapshots) {
        if (is_fatal_failure(failure))
            print_failure(out, profile, failure);
    }
}

void memory_print_fatal_failures(FILE *out, const struct profile *profile)
{
    array_for_each (failure, profile->snapshots) {
        if (!is_fatal_failure(failure))
            continue;
        struct remedies remedies = remedies_of(profile, failure);
        print_failure(out, profile, failure);
        print_remedies(out, profile, failure, &remedies);
    }
}

const char *memory_level_key(int64_t level)
{
    return level == LEVEL_DRIVER ? "driver" : level == LEVEL_POOL ? "pool" : "tensors";
}

static void add_site(cJSON *object, const struct profile *profile, int64_t index)
{
    cJSON_AddStringToObject(object, "node", profile_node_name(profile, profile->sites[index].node));
    json_add_source(object, profile_text(profile, profile->sites[index].source));
}

static void add_moment(cJSON *object, const struct profile *profile,
                       const struct snapshot *snapshot)
{
    json_add_if_known(object, "time_ns", profile->recording.lacks_times ? NONE : snapshot->time);
    json_add_if_known(object, "step", memory_step_at(profile, snapshot->time));
    json_add_integer(object, "allocated_bytes", snapshot->allocated);
    json_add_if_known(object, "cached_unused_bytes", memory_cached(snapshot));
    json_add_if_known(object, "outside_framework_bytes", memory_outside(profile, snapshot));
    reconciliation_add_json(object, profile, snapshot);
}

static void add_gatherings(cJSON *object, const struct profile *profile,
                           const struct remedies *remedies)
{
    cJSON *list = cJSON_AddArrayToObject(object, "growth_within");
    for (int64_t i = 0; i < remedies->gathering_count; i++) {
        const struct gathering *gathering = &remedies->gatherings[i];
        cJSON *row = json_append_object(list);
        add_site(row, profile, gathering->site);
        json_add_integer(row, "rounds", gathering->rounds);
        json_add_integer(row, "bytes_per_round", gathering->bytes_per_round);
        json_add_integer(row, "live_bytes", gathering->live_bytes);
    }
}

static cJSON *failure_json(const struct profile *profile, const struct snapshot *failure,
                           int64_t block_limit)
{
    static const char *const causes[] = {"live_tensors", "fragmentation", "request_too_large",
                                         "live_tensors_under_limit"};
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "requested_bytes", failure->requested);
    add_site(object, profile, failure->site);
    struct remedies remedies = remedies_of(profile, failure);
    cJSON_AddStringToObject(object, "cause", causes[remedies.cause]);
    garbage_add_json(object, profile, failure);
    memory_add_shape_json(object, &failure->request.shape);
    remedies_add_json(object, &remedies);
    add_gatherings(object, profile, &remedies);
    add_moment(object, profile, failure);
    memory_add_holders_json(object, profile, failure);
    memory_add_blocks_json(object, profile, failure, block_limit);
    return object;
}

static void add_trends(cJSON *device, const struct profile *profile, const struct memory *memory)
{
    int64_t steady_peak;
    const struct step *steady = memory_steady_step(profile, memory, &steady_peak);
    json_add_if_known(device, "steady_peak_bytes", steady ? steady_peak : NONE);
    json_add_if_known(device, "steady_peak_step", steady ? steady->number : NONE);

    cJSON *list = cJSON_AddArrayToObject(device, "growth");
    struct growth *rows = memory_growth(profile, memory);
    array_for_each (growth, rows) {
        cJSON *row = json_append_object(list);
        add_site(row, profile, growth->site);
        json_add_integer(row, "bytes_per_step", growth->bytes_per_step);
        json_add_integer(row, "live_bytes", growth->live_bytes);
        json_add_integer(row, "first_step", growth->first_step);
        json_add_integer(row, "last_step", growth->last_step);
    }
    arrfree(rows);
}

cJSON *memory_device_json(const struct profile *profile, const struct memory *memory,
                          const struct snapshot *snapshot, const struct detail *step,
                          int64_t block_limit)
{
    cJSON *device = cJSON_CreateObject();
    json_add_if_known(device, "rank", profile->process.rank);
    json_add_if_known(device, "pid", profile->process.pid);
    json_add_integer(device, "device", memory->device);
    cJSON_AddStringToObject(device, "level", memory_level_key(memory->level));
    caveats_add_json(device, profile);
    json_add_if_known(device, "peak_allocated_bytes", memory->peak_allocated);
    cJSON_AddBoolToObject(device, "peak_is_lower_bound", memory_is_lower_bound(profile, memory));
    json_add_if_known(device, "peak_reserved_bytes", memory->peak_reserved);
    if (snapshot)
        add_moment(device, profile, snapshot);
    memory_add_holders_json(device, profile, snapshot);
    memory_add_blocks_json(device, profile, snapshot, block_limit);

    const struct snapshot *failure = profile_snapshot(profile, memory, SNAPSHOT_FAILURE);
    json_add(device, "oom",
             failure && failure->is_fatal ? failure_json(profile, failure, block_limit) : NULL);
    json_add_integer(device, "caught_failures", memory_caught_failures(profile, memory));
    add_trends(device, profile, memory);
    garbage_add_json(device, profile, snapshot);
    struct node_bytes *nodes = memory_node_bytes(profile, step, memory->device);
    columns_json_list(device, "nodes", node_bytes_columns, ALL_ROWS(nodes));
    arrfree(nodes);
    return device;
}

static cJSON *peak_json(const struct profile *profile, const struct memory *memory)
{
    static const struct column columns[] = {
        {"op", NULL, NAME(holder, name)}, {"bytes", NULL, UNIT_BYTES, MEMBER(holder, bytes)}, {0}};
    cJSON *figures = cJSON_CreateObject();
    json_add_integer(figures, "events", memory->events);
    json_add_integer(figures, "peak_net_bytes", memory->peak_net);
    json_add_if_known(figures, "peak_allocated_bytes", memory->peak_allocated);
    json_add_if_known(figures, "peak_reserved_bytes", memory->peak_reserved);
    if (memory->peak_allocated == NONE)
        return figures;

    cJSON *peak = cJSON_AddObjectToObject(figures, "at_peak");
    struct holder *holders =
        memory_holders(profile, profile_snapshot(profile, memory, SNAPSHOT_PEAK), BY_INNERMOST_OP);
    json_add_if_known(peak, "time_ns", profile->recording.lacks_times ? NONE : memory->peak_time);
    json_add_integer(peak, "live_blocks", memory->live_blocks);
    json_add_integer(peak, "unattributed_bytes",
                     memory->peak_allocated - memory_holders_beyond(holders, 0).bytes);
    columns_json_list(peak, "top_holders", columns, ROWS(holders, HOLDERS_IN_A_SUMMARY));
    arrfree(holders);
    return figures;
}

void memory_add_summary_json(cJSON *process, const struct profile *profile)
{
    cJSON *tensors = cJSON_AddObjectToObject(process, "memory");
    cJSON *driver = cJSON_AddObjectToObject(process, "driver_memory");
    array_for_each (memory, profile->memory) {
        if (memory->device != HOST_DEVICE && memory->events && memory->level != LEVEL_POOL)
            json_add(memory->level == LEVEL_DRIVER ? driver : tensors,
                     text_count(memory->device).text, peak_json(profile, memory));
    }
    const struct memory *host = profile_find_memory(profile, HOST_DEVICE, LEVEL_TENSORS);
    json_add(process, "host_memory", host ? peak_json(profile, host) : NULL);
}
