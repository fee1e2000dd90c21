#include "profile/analysis/unrecorded_places.h"

#include "profile/base/map.h"

static enum time_category category_of(const struct time_total *place)
{
    return time_category_of(place->part, place->reason);
}

/* A few short gaps have a place, where a glance happened to fall, but those are no fair sample. */
static bool lacks_place(const struct profile *profile, const struct time_total *place)
{
    return place->step_class == CLASS_NO_OPS &&
           (category_of(place) == CATEGORY_LAUNCHES ||
            (!place->source && !time_total_sampled(place) &&
             strcmp(profile_text(profile, profile->nodes[place->node].op), OPS_OFF_NAME) == 0));
}

static int64_t place_key(const struct time_total *place)
{
    return mixed_key(pair_key(category_of(place), place->source), place->source ? 0 : place->node);
}

/* Returns the places of the steps with ops that the others could not have named. What came up in
 * only a few of those steps, such as a warm-up, says nothing of the rest. */
static struct time_total *find_models(const struct place_sharing *sharing)
{
    enum {
        RECURRING_FRACTION = 8
    };
    struct map named = {0};
    array_for_each (place, sharing->places) {
        if (place->step_class == CLASS_NO_OPS && !lacks_place(sharing->profile, place))
            map_put(&named, place_key(place), true);
    }
    struct time_total *models = NULL;
    array_for_each (total, sharing->profile->time_totals) {
        if (total->step_class == CLASS_STEADY && total->device == sharing->device &&
            total->ns > 0 && total->steps > sharing->steps_with_ops / RECURRING_FRACTION &&
            !map_get(&named, place_key(total), false))
            arrput(models, *total);
    }
    map_free(&named);
    return models;
}

static int64_t scaled(int64_t amount, int64_t by, int64_t over)
{
    return (int64_t)MIN((__int128)amount * by / MAX(over, 1), INT64_MAX / 2);
}

void unrecorded_places_share_out(struct place_sharing *sharing)
{
    int64_t steps = sharing->steps_without;
    struct time_total *models = find_models(sharing);
    int64_t lacking[CATEGORY_COUNT] = {0}, modelled[CATEGORY_COUNT] = {0};
    array_for_each (place, sharing->places)
        lacking[category_of(place)] += lacks_place(sharing->profile, place) ? place->ns : 0;
    array_for_each (model, models)
        modelled[category_of(model)] += model->ns;
    /* If the steps with ops have far less of a category, its cause is not in them. */
    bool is_shared[CATEGORY_COUNT];
    for (int category = 0; category < CATEGORY_COUNT; category++)
        is_shared[category] =
            lacking[category] > 0 && modelled[category] > 0 &&
            scaled(modelled[category], steps, sharing->steps_with_ops) >= lacking[category] / 2;
    array_keep_if(place, sharing->places,
                  !is_shared[category_of(place)] || !lacks_place(sharing->profile, place));
    array_for_each (model, models) {
        enum time_category category = category_of(model);
        if (!is_shared[category])
            continue;
        struct time_total share = {
            CLASS_NO_OPS,
            model->device,
            model->part,
            model->reason,
            model->node,
            model->source,
            model->call,
            .ns = scaled(model->ns, lacking[category], modelled[category]),
            .stretches = scaled(model->stretches, steps, sharing->steps_with_ops),
            .steps = MIN(scaled(model->steps, steps, sharing->steps_with_ops), steps)};
        lacking[category] -= share.ns;
        modelled[category] -= model->ns;
        if (share.ns > 0)
            arrput(sharing->places, share);
    }
    arrfree(models);
}
