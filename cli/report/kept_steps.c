/* Makes the section that shows each kept step as a few strips of equal cells. A cell says how much
 * of it was busy, so that many short kernels do not pass for one long one. */
#include "cli/report/sections.h"
#include "cli/views/kept.h"
#include "profile/base/labels.h"
#include "profile/reduce/host/host_activity.h"

enum {
    MOST_STEPS = 128,
    LEAST_STEPS = 4,
    MOST_CELLS = 320,
    LEAST_CELLS = 80,
    FOREMOST_REASONS = KEEP_TYPICAL | KEEP_SLOWEST | KEEP_PEAK_MEMORY | KEEP_UNFINISHED,
};

enum lane_kind {
    LANE_OPS,
    LANE_WAITS,
    LANE_COMPUTE,
    LANE_COMMUNICATION,
    LANE_COPIES,
};

/* A piece is one op, call, kernel or copy. */
struct piece {
    int64_t device; /* It is NONE on the host. */
    enum lane_kind kind;
    int64_t start, end;
    string_id name;
};

struct cell {
    int64_t busy, longest;
    string_id name; /* The piece that is longest in the cell gives its name. */
};

static int by_lane_and_start(const void *a, const void *b)
{
    const struct piece *x = a, *y = b;
    return ORDER(x->device, y->device) ?: ORDER(x->kind, y->kind) ?: ORDER(x->start, y->start);
}

static struct piece *pieces_of(const struct profile *profile, const struct detail *step)
{
    struct piece *pieces = NULL;
    array_for_each (exec, step->execs) {
        if (!exec->is_scope && exec->node != ROOT_NODE)
            arrput(pieces, ((struct piece){NONE, LANE_OPS, exec->start, exec->end,
                                           profile->nodes[exec->node].name}));
    }
    array_for_each (call, step->calls) {
        enum lane_kind kind = call->kind == TAPE_CALL_SYNC ? LANE_WAITS : LANE_OPS;
        arrput(pieces, ((struct piece){NONE, kind, call->start, call->end, call->name}));
    }
    static const enum lane_kind lanes[] = {[PART_COMPUTE] = LANE_COMPUTE,
                                           [PART_COMMUNICATION] = LANE_COMMUNICATION,
                                           [PART_COPIES] = LANE_COPIES};
    struct names names = {.profile = profile};
    array_for_each (work, step->work) {
        enum lane_kind kind = lanes[part_of_work(&names, step, work)];
        arrput(pieces, ((struct piece){work->device, kind, work->start, work->end, work->name}));
    }
    names_free(&names);
    array_sort(pieces, by_lane_and_start);
    return pieces;
}

struct grid {
    int64_t start, cell_ns, count;
};

/* Adds the pieces of `first`'s lane to the cells, and returns the first piece of the next lane. */
static const struct piece *fill_cells(struct cell *cells, struct grid grid,
                                      const struct piece *first, const struct piece *end)
{
    const struct piece *piece = first;
    for (int64_t covered = 0;
         piece < end && piece->device == first->device && piece->kind == first->kind; piece++) {
        int64_t from = MAX(piece->start - grid.start, covered),
                to = MIN(piece->end - grid.start, grid.count * grid.cell_ns);
        while (from < to) {
            struct cell *cell = &cells[from / grid.cell_ns];
            int64_t ns = MIN(to - from, grid.cell_ns - from % grid.cell_ns);
            cell->busy += ns;
            cell->name = ns > cell->longest ? piece->name : cell->name;
            cell->longest = MAX(cell->longest, ns);
            covered = from += ns;
        }
    }
    return piece;
}

static void add_lane(cJSON *lanes, struct sheet *sheet, const struct piece *first,
                     const struct cell *cells, struct grid grid)
{
    static const char *const kinds[] = {"ops", "waits", "compute", "communication", "copies"};
    struct numbers triples = {0};
    int64_t busy = 0;
    for (int64_t i = 0; i < grid.count; i++) {
        busy += cells[i].busy;
        if (!cells[i].busy)
            continue;
        numbers_add(&triples, i);
        numbers_add(&triples, (int64_t)(100.0 * (double)cells[i].busy / (double)grid.cell_ns));
        numbers_add(&triples, sheet_name(sheet, cells[i].name));
    }
    if (!busy)
        return;
    cJSON *lane = json_append_object(lanes);
    cJSON_AddStringToObject(lane, "device",
                            first->kind <= LANE_WAITS ? "host" : text_device(first->device).text);
    cJSON_AddStringToObject(lane, "kind", kinds[first->kind]);
    json_add_integer(lane, "busy", busy);
    json_add(lane, "cells", numbers_take(&triples));
}

static void add_strips(cJSON *object, struct sheet *sheet, const struct detail *step)
{
    struct piece *pieces = pieces_of(sheet->profile, step);
    int64_t end = step->header.end;
    array_for_each (work, step->work)
        end = MAX(end, work->end);
    struct grid grid = {step->header.start, .count = sheet_limit(sheet, MOST_CELLS, LEAST_CELLS)};
    grid.cell_ns = MAX(end - grid.start, 0) / grid.count + 1;
    json_add_integer(object, "cellCount", grid.count);
    json_add_integer(object, "cellTime", grid.cell_ns);
    cJSON *lanes = cJSON_AddArrayToObject(object, "lanes");
    for (const struct piece *first = pieces, *next; first && first < pieces + arrlen(pieces);
         first = next) {
        struct cell cells[MOST_CELLS] = {0};
        next = fill_cells(cells, grid, first, pieces + arrlen(pieces));
        add_lane(lanes, sheet, first, cells, grid);
    }
    arrfree(pieces);
}

static void add_step(cJSON *list, struct sheet *sheet, const struct detail *step)
{
    cJSON *object = json_append_object(list);
    json_add_integer(object, "step", profile_detail_number(sheet->profile, step));
    json_add_integer(object, "length", step->header.end - step->header.start);
    cJSON_AddBoolToObject(object, "isStep", step->header.row != NONE);
    cJSON_AddBoolToObject(object, "isPartial", step->header.is_partial != 0);
    json_add(object, "reasons", kept_reasons_json(step));
    /* With --step-marker, the steps differ from those that the run's timelines show. */
    char *timeline = sheet->step_marker ? NULL : sheet->find_timeline(sheet->profile, step);
    json_add_text(object, "timeline", timeline ? timeline : "");
    free(timeline);
    add_strips(object, sheet, step);
}

cJSON *section_kept_steps(struct sheet *sheet)
{
    cJSON *object = cJSON_CreateObject(), *list = cJSON_AddArrayToObject(object, "steps");
    int64_t shown = 0, limit = sheet_limit(sheet, MOST_STEPS, LEAST_STEPS);
    for (int is_foremost = 1; is_foremost >= 0; is_foremost--) {
        array_for_each (step, sheet->profile->kept) {
            if (((step->header.reasons & FOREMOST_REASONS) != 0) == is_foremost && shown++ < limit)
                add_step(list, sheet, step);
        }
    }
    json_add_integer(object, "unlisted", MAX(shown - limit, 0));
    return object;
}
