/* Makes the arguments of a timeline's slices, which a viewer shows for the chosen one.
 *
 * Initialise the struct for a step, and free it once the step is drawn. A step has tens of
 * thousands of slices, so the arguments refer to texts of the profile and of this struct, and copy
 * none. */
#pragma once

#include "cli/format/json.h"
#include "profile/base/map.h"
#include "profile/frameworks/names.h"

struct slice_args {
    const struct profile *profile;
    const struct detail *step;
    struct names names;
    /* By node and source: the shapes that all its calls had in another step, or 0. */
    struct map lent_shapes;
    struct label lent_key; /* It names that step. */
    struct source_texts {
        bool is_made;
        char *line, *stack; /* Either may be NULL. */
    } * sources;            /* by string id */
};

void slice_args_init(struct slice_args *maker, const struct profile *profile,
                     const struct detail *step);
void slice_args_free(struct slice_args *maker);

/* Each returns a new object, or NULL if there is nothing to say. */
cJSON *args_of_span(struct slice_args *maker, const struct span *span);
cJSON *args_of_call(struct slice_args *maker, const struct call *call);
cJSON *args_of_work(struct slice_args *maker, const struct work *work);
cJSON *args_of_collection(struct slice_args *maker, const struct collection *collection);
cJSON *args_of_lost_stretch(const struct slice_args *maker, const struct lost_stretch *lost);

struct path_link;
cJSON *args_of_link(struct slice_args *maker, const struct path_link *link);
