/* The words for the parts and categories of a step's time, and for the places where it went.
 * Tables, JSON and findings all take them from here, so that they agree. */
#ifndef PROFILE_ANALYSIS_TIME_WORDS_H
#define PROFILE_ANALYSIS_TIME_WORDS_H

#include "profile/base/labels.h"
#include "profile/model/profile.h"

struct category_words {
    const char *key;     /* also a verdict's `bound` */
    const char *label;   /* in tables */
    const char *heading; /* of a narrow column */
    const char *title;   /* of a verdict */
    const char *loss;    /* follows "gpu:0" in a sentence */
};

extern const struct category_words category_words[CATEGORY_COUNT];

const char *part_key(int64_t part);

/* Such as "before Net/aten::linear (train.py:9)". Any of the texts may be empty. */
struct label part_place(int64_t part, const char *node, const char *source, const char *call);

/* Empty for what lies outside every op. */
const char *place_node(const struct profile *profile, int64_t node);

#endif
