#include "cli/format/table.h"
#include "cli/format/text.h"
#include "cli/views/memory.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

enum {
    HOLDERS_AT_A_FAILURE = 6,
    GROWING_SITES = 5
};

static double megabytes(int64_t bytes)
{
    return (double)bytes / 1e6;
}

static struct label label_of(const char *name, const char *source, int64_t traits)
{
    return text_place(name, source, traits & EXEC_COMPILED ? ", whole compiled graph" : "");
}

struct label memory_site_label(const struct profile *profile, int64_t index)
{
    const struct site *site = &profile->sites[index];
    return label_of(profile_node_name(profile, site->node), profile_text(profile, site->source),
                    site->traits);
}

struct label memory_moment(const struct profile *profile, int64_t time)
{
    struct label label;
    const struct step *step = profile_step_at(profile, time);
    const struct step *before = step ? NULL : profile_step_before(profile, time);
    if (profile->recording.lacks_times)
        return step || before ? text_label("%s step %" PRId64, step ? "in" : "after",
                                           (step ? step : before)->number)
                              : text_label("outside any step");
    snprintf(label.text, sizeof(label.text), "%s into the run%s%s",
             text_time(time - profile->process.first_time).text,
             step     ? ", in step "
             : before ? ", after step "
                      : "",
             step || before ? text_count((step ? step : before)->number).text : "");
    return label;
}

static void print_peak(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct short_text name = text_device(memory->device);
    const char *from = memory->level == LEVEL_DRIVER ? " from the driver"
                       : memory->level == LEVEL_POOL ? " from the program's pool"
                                                     : "";
    if (memory->peak_allocated == NONE)
        text_line(out, "%s peak memory: %.2f MB above the start of the trace, which has no totals",
                  name.text, megabytes(memory->peak_net));
    else if (memory_is_lower_bound(profile, memory))
        text_line(out, "%s peak memory: %.2f MB or more, as this input leaves some blocks out",
                  name.text, megabytes(memory->peak_allocated));
    else if (memory->peak_reserved != NONE)
        text_line(out, "%s peak memory: %.2f MB allocated, %.2f MB reserved", name.text,
                  megabytes(memory->peak_allocated), megabytes(memory->peak_reserved));
    else
        text_line(out, "%s peak memory: %.2f MB allocated%s", name.text,
                  megabytes(memory->peak_allocated), from);
}

void memory_print_headlines(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct short_text name = text_device(memory->device);
    if (memory->events)
        print_peak(out, profile, memory);
    int64_t steady_peak;
    const struct step *steady = memory_steady_step(profile, memory, &steady_peak);
    if (steady)
        text_line(out, "%s after warm-up: %.2f MB allocated, in step %" PRId64, name.text,
                  megabytes(steady_peak), steady->number);

    struct growth *growth = memory_growth(profile, memory);
    int64_t rate = 0;
    array_for_each (site, growth)
        rate += site->bytes_per_step;
    if (growth)
        text_line(out, "%s memory grows by %s a step, %s %s", name.text, text_bytes(rate).text,
                  arrlen(growth) > 1 ? "most at" : "at",
                  memory_site_label(profile, growth->site).text);
    arrfree(growth);

    int64_t caught = memory_caught_failures(profile, memory);
    if (caught)
        text_line(out, "%s failed requests that the job caught: %" PRId64, name.text, caught);
}

static void add_holder(struct table *table, const struct snapshot *snapshot, int64_t bytes,
                       int64_t blocks, const char *name)
{
    if (bytes)
        TABLE_ROW(table, text_bytes(bytes).text, text_percent(bytes, snapshot->allocated).text,
                  blocks ? text_count(blocks).text : "", name);
}

static void print_holder_table(FILE *out, const struct profile *profile,
                               const struct snapshot *snapshot, enum holder_grouping grouping,
                               int64_t limit)
{
    static const char *const headings[] = {"node (source)", "module", "source", "kind", "op"};
    struct table table = {.ends_with_name = true};
    TABLE_ROW(&table, "bytes", "share", "blocks", headings[grouping]);
    struct holder *holders = memory_holders(profile, snapshot, grouping), rest = {0};
    array_for_each (holder, holders) {
        const char *name = *holder->name           ? holder->name
                           : grouping == BY_MODULE ? "(no module)"
                                                   : "(no source)";
        if (holder - holders < limit || arrlen(holders) == limit + 1) {
            add_holder(&table, snapshot, holder->bytes, holder->blocks,
                       label_of(name, holder->source, holder->traits).text);
        } else {
            rest.bytes += holder->bytes;
            rest.blocks += holder->blocks;
        }
    }
    char others[48];
    snprintf(others, sizeof(others), "(%" PRId64 " more)", arrlen(holders) - limit);
    add_holder(&table, snapshot, rest.bytes, rest.blocks, others);
    add_holder(&table, snapshot, memory_unattributed(profile, snapshot), 0,
               "(allocation not recorded)");
    table_print(&table, out);
    arrfree(holders);
}

void memory_print_holders(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                          enum holder_grouping grouping, int64_t limit)
{
    static const char *const titles[] = {"Holders", "Modules", "Source lines", "Kinds", "Ops"};
    text_title(out,
               snapshot->purpose == SNAPSHOT_PEAK ? "%s at the %s peak" : "%s on %s at that moment",
               titles[grouping], text_device(snapshot->device).text);
    print_holder_table(out, profile, snapshot, grouping, limit);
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
    if (outside != NONE) {
        print_level(out, outside,
                    snapshot->level == LEVEL_POOL
                        ? "not in those blocks"
                        : "outside the framework, as NCCL's and other libraries' is");
        print_level(out, snapshot->driver,
                    "in all; nvidia-smi adds the CUDA context, which no record shows");
    }
}

void memory_print_blocks(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                         int64_t limit)
{
    struct held_block *blocks = memory_blocks(profile, snapshot);
    if (!blocks)
        return;
    text_title(out, "Largest blocks");
    struct table table = {.ends_with_name = true};
    TABLE_ROW(&table, "bytes", "kind", "from step", "lives for", "node (source)");
    for (const struct held_block *block = blocks; block < blocks + MIN(arrlen(blocks), limit);
         block++) {
        const struct site *site = &profile->sites[block->site];
        const struct step *step = profile_step_at(profile, block->allocated_at);
        TABLE_ROW(&table, text_bytes(block->bytes).text, block_kind_name(block->kind),
                  step ? text_count(step->number).text : "-",
                  block->freed_at == NONE ? "ever"
                  : profile->recording.lacks_times
                      ? "-"
                      : text_time(block->freed_at - block->allocated_at).text,
                  label_of(profile_text(profile, block->holder),
                           profile_text(profile, site->source), site->traits)
                      .text);
    }
    table_print(&table, out);
    arrfree(blocks);
}

void memory_print_nodes(FILE *out, const struct profile *profile, const struct detail *step,
                        int64_t device, int64_t limit)
{
    text_title(out, "Bytes of each node on %s, %s", text_device(device).text,
               step ? "in that step"
                    : "as means per step; persistent is the most from any one step");
    struct table table = {.ends_with_name = true};
    TABLE_ROW(&table, "requested", "peak", "residual", "temporary", "output", "persistent", "node");
    struct node_bytes *rows = memory_node_bytes(profile, step, device);
    for (const struct node_bytes *row = rows; row && row < rows + MIN(arrlen(rows), limit); row++)
        TABLE_ROW(&table, text_bytes(row->requested).text, text_bytes(row->peak).text,
                  text_bytes(row->residual).text, text_bytes(row->temporary).text,
                  text_bytes(row->output).text, text_bytes(row->persistent).text, row->node);
    table_print(&table, out);
    if (arrlen(rows) > limit)
        text_line(out, "  (%" PRId64 " more; --all lists them)", arrlen(rows) - limit);
    arrfree(rows);
}

void memory_print_growth(FILE *out, const struct profile *profile, const struct memory *memory)
{
    struct growth *rows = memory_growth(profile, memory);
    if (!rows)
        return;
    text_title(out, "Growing: something keeps what these allocate");
    struct table table = {.ends_with_name = true};
    TABLE_ROW(&table, "per step", "live at the end", "since step", "node (source)");
    for (const struct growth *row = rows; row < rows + MIN(arrlen(rows), GROWING_SITES); row++)
        TABLE_ROW(&table, text_bytes(row->bytes_per_step).text, text_bytes(row->live_bytes).text,
                  text_count(row->first_step).text, memory_site_label(profile, row->site).text);
    table_print(&table, out);
    arrfree(rows);
}

void memory_print_cause(FILE *out, const struct profile *profile, const struct snapshot *failure)
{
    struct short_text live = text_bytes(failure->allocated),
                      capacity = text_bytes(memory_capacity(profile, failure->device));
    struct short_text cached = text_bytes(MAX(memory_cached(failure), 0));
    /* Neither the size of the host's memory nor its other users are known. */
    if (failure->device == HOST_DEVICE) {
        text_line(out, "Cause: the host refused the request. Live tensors hold %s.", live.text);
        return;
    }
    switch (memory_failure_cause(profile, failure)) {
    case CAUSE_FRAGMENTATION:
        text_line(
            out,
            "Cause: fragmentation. Tensors hold %s, and %s more is cached but in smaller pieces.",
            live.text, cached.text);
        text_line(out, "Try %s.",
                  strcmp(profile_text(profile, profile->process.framework), TAPE_TENSORFLOW) == 0
                      ? "TF_GPU_ALLOCATOR=cuda_malloc_async"
                      : "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
        break;
    case CAUSE_REQUEST_TOO_LARGE:
        text_line(out, "Cause: the request alone is more than the GPU's %s. Live tensors hold %s.",
                  capacity.text, live.text);
        break;
    case CAUSE_OUTSIDE:
        text_line(
            out,
            "Cause: live tensors, under a limit. They hold %s of the GPU's %s, with %s cached;",
            live.text, capacity.text, cached.text);
        text_line(
            out, "the rest is another process's or library's, or past this one's memory fraction.");
        break;
    default:
        text_line(out, "Cause: live tensors. They hold %s, and only %s more is cached.", live.text,
                  cached.text);
    }
}

void memory_print_fatal_failures(FILE *out, const struct profile *profile)
{
    array_for_each (failure, profile->snapshots) {
        if (failure->purpose != SNAPSHOT_FAILURE || !failure->is_fatal)
            continue;
        const struct site *site = &profile->sites[failure->site];
        fputc('\n', out);
        text_styled_line(out, STYLE_BAD, "OUT OF MEMORY on %s, %s",
                         text_device(failure->device).text,
                         memory_moment(profile, failure->time).text);
        text_line(out, "%s was requested by %s%s%s", text_bytes(failure->requested).text,
                  profile_node_name(profile, site->node), site->source ? " at " : "",
                  profile_text(profile, site->source));
        if (failure->allocated) {
            print_holder_table(out, profile, failure, BY_KIND, KIND_COUNT);
            fputc('\n', out);
            print_holder_table(out, profile, failure, BY_HOLDER, HOLDERS_AT_A_FAILURE);
        }
        memory_print_cause(out, profile, failure);
    }
}
