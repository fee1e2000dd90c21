#include "profile/analysis/folded_places.h"

#include "profile/analysis/folding.h"
#include "profile/analysis/time_words.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct place_row {
    const char *name, *stack;
    struct time_total total;
    int64_t order; /* in the split, which breaks ties */
    bool is_one_off;
};

static int64_t weight_of(const void *row)
{
    return MAX(((const struct place_row *)row)->total.ns, 0);
}

static int64_t key_of(const void *row)
{
    const struct place_row *place = row;
    int64_t key[] = {place->total.part, place->total.reason, place->total.call, place->is_one_off};
    return (int64_t)XXH3_64bits(key, sizeof(key));
}

static void add_place(void *row, const void *other)
{
    struct time_total *sum = &((struct place_row *)row)->total;
    const struct time_total *more = &((const struct place_row *)other)->total;
    time_total_add(sum, more, 1);
    sum->steps = MAX(sum->steps, more->steps);
}

static int largest_first(const void *a, const void *b)
{
    const struct place_row *x = a, *y = b;
    int order = ORDER(x->is_one_off, y->is_one_off) ?: ORDER(y->total.ns, x->total.ns);
    return order ?: ORDER(x->order, y->order);
}

struct folded_place *folded_places(const struct time_split *split, enum time_category category,
                                   int64_t left_out, int64_t most)
{
    static const struct row_kind kind = {ROW_KIND(place_row, name),
                                         ROW_SOURCE(place_row, stack),
                                         .weight = weight_of,
                                         key_of,
                                         add_place,
                                         largest_first};
    struct place_row *rows = NULL;
    array_for_each (place, split->places) {
        if (time_category_of(place->part, place->reason) == category)
            arrput(rows, ((struct place_row){place_node(split->profile, place->node),
                                             profile_text(split->profile, place->source), *place,
                                             place - split->places,
                                             left_out > 0 && place->steps <= left_out}));
    }
    struct strings names = {0};
    fold_rows(rows, &kind, (struct folding){.is_unfolded = chosen_folding.is_unfolded}, &names);
    struct folded_place *places = NULL;
    for (int64_t i = 0; i < MIN(arrlen(rows), most); i++)
        arrput(places, ((struct folded_place){rows[i].total, text_label("%s", rows[i].name),
                                              arrlen(rows)}));
    arrfree(rows);
    strings_free(&names);
    return places;
}

struct folded_place largest_folded_place(const struct time_split *split,
                                         enum time_category category, int64_t left_out)
{
    struct folded_place *places = folded_places(split, category, left_out, 1), largest = {0};
    if (places)
        largest = *places;
    arrfree(places);
    return largest;
}
