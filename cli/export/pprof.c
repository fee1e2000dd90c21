#include "cli/export/pprof.h"

#include "cli/format/output.h"
#include "profile/base/map.h"
#include "proto/pprof.pb-c.h"

enum {
    /* Of a longer stack, such as a deep graph's, the innermost frames are kept. */
    MAX_FRAMES = 512
};

struct builder {
    const struct view *view;
    struct obstack arena;
    Pprof__Profile root;
    struct strings texts;
    struct map functions, locations;
    uint64_t *row_locations;
};

static uint64_t location_of(struct builder *builder, const char *name, const char *file,
                            int64_t line)
{
    int64_t name_index = strings_add_text(&builder->texts, name),
            file_index = strings_add_text(&builder->texts, file);
    int64_t function = map_get(&builder->functions, pair_key(name_index, file_index), 0);
    if (!function) {
        Pprof__Function *added = MESSAGE_NEW(&builder->arena, pprof__function);
        added->id = function = (int64_t)builder->root.n_function + 1;
        added->name = name_index;
        added->filename = file_index;
        MESSAGE_APPEND(&builder->arena, &builder->root, function, added);
        map_put(&builder->functions, pair_key(name_index, file_index), function);
    }
    int64_t location = map_get(&builder->locations, pair_key(function, line), 0);
    if (!location) {
        Pprof__Location *added = MESSAGE_NEW(&builder->arena, pprof__location);
        Pprof__Location__Line *place = MESSAGE_NEW(&builder->arena, pprof__location__line);
        added->id = location = (int64_t)builder->root.n_location + 1;
        place->function_id = function;
        place->line = line;
        MESSAGE_APPEND(&builder->arena, added, line, place);
        MESSAGE_APPEND(&builder->arena, &builder->root, location, added);
        map_put(&builder->locations, pair_key(function, line), location);
    }
    return location;
}

/* `leaf` is 0 for a sample of the row itself. */
static void add_sample(struct builder *builder, int64_t row, uint64_t leaf,
                       const int64_t values[FIGURE_COUNT])
{
    if (memcmp(values, (int64_t[FIGURE_COUNT]){0}, FIGURE_COUNT * sizeof(*values)) == 0)
        return;
    Pprof__Sample *sample = MESSAGE_NEW(&builder->arena, pprof__sample);
    sample->value = obstack_copy(&builder->arena, values, FIGURE_COUNT * sizeof(*values));
    sample->n_value = FIGURE_COUNT;
    if (leaf)
        MESSAGE_APPEND(&builder->arena, sample, location_id, leaf);
    for (; row > 0 && sample->n_location_id < MAX_FRAMES; row = builder->view->rows[row].parent)
        MESSAGE_APPEND(&builder->arena, sample, location_id, builder->row_locations[row]);
    if (!sample->n_location_id)
        MESSAGE_APPEND(&builder->arena, sample, location_id,
                       location_of(builder, "(hidden rows)", "", 0));
    MESSAGE_APPEND(&builder->arena, &builder->root, sample, sample);
}

/* A row's own sample is its total less its nodes and children, so pprof's sums are the view's. */
static void add_samples(struct builder *builder)
{
    const struct view *view = builder->view;
    int64_t(*rests)[FIGURE_COUNT] = must_calloc(arrlen(view->rows), sizeof(*rests));
    for (int64_t index = arrlen(view->rows) - 1; index >= 0; index--) {
        const struct row *row = &view->rows[index];
        for (int i = 0; i < FIGURE_COUNT; i++) {
            rests[index][i] += view_value(view, &row->total, i);
            if (index)
                rests[row->parent][i] -= view_value(view, &row->total, i);
        }
        for (int64_t member = 0; view->kind == VIEW_CODE && member < arrlen(row->members);
             member++) {
            const struct graph_node *node = row->members[member];
            int64_t values[FIGURE_COUNT];
            for (int i = 0; i < FIGURE_COUNT; i++)
                rests[index][i] -= values[i] =
                    view_value(view, &node->amounts, i) / view->graph->shown_steps;
            add_sample(builder, index, location_of(builder, node->name, "", 0), values);
        }
        for (int i = 0; i < FIGURE_COUNT; i++)
            rests[index][i] = MAX(rests[index][i], 0);
        add_sample(builder, index, 0, rests[index]);
    }
    free(rests);
}

static void add_types(struct builder *builder)
{
    for (int i = 0; i < FIGURE_COUNT; i++) {
        static const char *const times[] = {"time", "accelerator_time", "cpu_time"};
        Pprof__ValueType *type = MESSAGE_NEW(&builder->arena, pprof__value_type);
        type->type =
            strings_add_text(&builder->texts, figure_is_time(i) ? times[i] : figure_key(i));
        type->unit = strings_add_text(&builder->texts, figure_is_time(i)    ? "nanoseconds"
                                                       : figure_is_bytes(i) ? "bytes"
                                                                            : "count");
        MESSAGE_APPEND(&builder->arena, &builder->root, sample_type, type);
    }
    int first = __builtin_ffs((int)builder->view->request.selected & ((1 << FIGURE_COUNT) - 1));
    if (!first && !builder->view->rows->total.exact[FIGURE_EXEC] &&
        builder->view->rows->total.exact[FIGURE_REQUESTED])
        first = FIGURE_REQUESTED + 1;
    builder->root.default_sample_type = builder->root.sample_type[MAX(first - 1, 0)]->type;
}

int pprof_write(const char *path, const struct view *view, struct error *error)
{
    struct builder builder = {.view = view, .root = PPROF__PROFILE__INIT};
    arena_open(&builder.arena);
    add_types(&builder);
    array_for_each (row, view->rows) {
        const struct frame *frame = row->frame ? row->frame : &(struct frame){.file = ""};
        arrput(builder.row_locations,
               row->parent == NONE ? 0
                                   : location_of(&builder, row->name, frame->file, frame->line));
    }
    add_samples(&builder);
    if (profile_is_simulated(view->profile))
        MESSAGE_APPEND(&builder.arena, &builder.root, comment,
                       strings_add_text(&builder.texts, "SIMULATED: this ran on simgpu"));
    for (string_id id = 0; id <= strings_count(&builder.texts); id++)
        MESSAGE_APPEND(&builder.arena, &builder.root, string_table,
                       (char *)strings_get(&builder.texts, id));
    int status = output_message(path, &builder.root.base, error);
    arrfree(builder.row_locations);
    map_free(&builder.functions);
    map_free(&builder.locations);
    strings_free(&builder.texts);
    arena_close(&builder.arena);
    return status;
}
