#include "cli/export/timeline_memory.h"

#include "cli/format/text.h"
#include "profile/base/map.h"

enum {
    TOP_HOLDERS = 5
};

enum {
    ALLOCATED,
    RESERVED,
    FIRST_HOLDER,
    REST = FIRST_HOLDER + TOP_HOLDERS,
    SERIES_COUNT
};

struct counters {
    struct canvas *canvas;
    int pid;
    struct series {
        char name[24];
        const char *detail; /* NULL if it is not drawn */
        int64_t node, value;
        int64_t written;
    } series[SERIES_COUNT];
};

#define BELONGS(item, memory)                                                                      \
    ((item)->device == (memory)->device && (item)->level == (memory)->level)

static struct map held_at_peak(const struct detail *step, const struct memory *memory)
{
    struct map held = {0};
    int64_t peak = 0, events_to_peak = 0;
    array_for_each (holding, step->holdings) {
        if (BELONGS(holding, memory) && holding->node == NONE)
            peak = holding->bytes;
        else if (BELONGS(holding, memory))
            map_add(&held, holding->node, holding->bytes);
    }
    array_for_each (block, step->blocks) {
        if (BELONGS(block, memory) && block->allocated > peak) {
            peak = block->allocated;
            events_to_peak = block - step->blocks + 1;
        }
    }
    for (int64_t i = 0; i < events_to_peak; i++) {
        if (BELONGS(&step->blocks[i], memory) && step->blocks[i].node != NONE)
            map_add(&held, step->blocks[i].node, step->blocks[i].bytes);
    }
    return held;
}

/* Viewers sort counters by name, so the names are chosen to sort as they are listed. */
static void choose_series(struct counters *counters, const struct profile *profile,
                          const struct detail *step, const struct memory *memory)
{
    struct series *series = counters->series;
    series[ALLOCATED] = (struct series){
        "bytes", memory->peak_allocated == NONE ? "allocated since the trace began" : "allocated",
        NONE, 0, 0};
    series[RESERVED] =
        (struct series){"bytes", memory->peak_reserved == NONE ? NULL : "reserved", NONE, 0, 0};
    if (counters->canvas->form->lacks_holders)
        return;
    struct map held = held_at_peak(step, memory);
    struct map_entry *largest = map_entries_by_value(&held);
    for (int i = 0; i < TOP_HOLDERS && i < arrlen(largest) && largest[i].value > 0; i++) {
        struct series *holder = &series[FIRST_HOLDER + i];
        snprintf(holder->name, sizeof(holder->name), "holder %d:", i + 1);
        holder->node = largest[i].key;
        holder->detail = profile_node_name(profile, holder->node);
        series[REST] = (struct series){"holders:", "all others", NONE, 0, 0};
    }
    arrfree(largest);
    map_free(&held);
}

static void move_bytes(struct counters *counters, int64_t node, int64_t bytes)
{
    for (int i = FIRST_HOLDER; i < REST; i++) {
        if (counters->series[i].detail && counters->series[i].node == node)
            counters->series[i].value += bytes;
    }
}

static void write_values(struct counters *counters, int64_t time, bool even_if_unchanged)
{
    struct series *all = counters->series;
    all[REST].value = all[ALLOCATED].value;
    for (int i = FIRST_HOLDER; i < REST; i++)
        all[REST].value -= all[i].value;
    for (struct series *series = all; series < all + SERIES_COUNT; series++) {
        if (series->detail && (even_if_unchanged || series->value != series->written))
            canvas_counter(counters->canvas, counters->pid, series->name, series->detail, time,
                           series->value);
        series->written = series->value;
    }
}

void timeline_draw_memory(struct canvas *canvas, const char *prefix, const struct profile *profile,
                          const struct detail *step, const struct memory *memory, int64_t start)
{
    struct label title = text_label("%s%s memory%s", prefix, text_device(memory->device).text,
                                    memory->level == LEVEL_DRIVER ? " from the driver" : "");
    struct counters counters = {.canvas = canvas, .pid = canvas_process(canvas, title.text)};
    choose_series(&counters, profile, step, memory);

    /* A tape starts from nothing. A trace starts from whatever its first event reveals. */
    bool is_known = profile_input(profile)->starts_with_job;
    array_for_each (holding, step->holdings) {
        if (!BELONGS(holding, memory))
            continue;
        move_bytes(&counters, holding->node, holding->bytes);
        if (holding->node == NONE) {
            counters.series[ALLOCATED].value = holding->bytes;
            counters.series[RESERVED].value = holding->reserved;
            is_known = true;
        }
    }
    if (is_known)
        write_values(&counters, start, true);
    int64_t end = step->header.end;
    array_for_each (block, step->blocks) {
        if (!BELONGS(block, memory))
            continue;
        move_bytes(&counters, block->node, block->bytes);
        counters.series[ALLOCATED].value = block->allocated;
        counters.series[RESERVED].value = block->reserved;
        write_values(&counters, block->time, !is_known);
        is_known = true;
        end = MAX(end, block->time);
    }
    if (is_known)
        write_values(&counters, end, true);
}
