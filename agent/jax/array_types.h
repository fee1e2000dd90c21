/* The element type and shape of an array. PJRT and HLO each number the types in their own way. */
#pragma once

#include "agent/string_view.h"
#include "tape/records.h"

struct element_type {
    const char *name;
    int pjrt, hlo;
    int bits;
    int dtype; /* as in tape/dtypes.h; -1 if it has no number there */
};

struct array_type {
    const struct element_type *element; /* never NULL; one that is not known has 0 bits */
    int64_t elements;
    size_t rank;
    int64_t sizes[TAPE_MAX_RANK]; /* the first of them */
};

struct array_type array_type_of_pjrt(int element, const int64_t *sizes, size_t rank);

/* From a ShapeProto. A tuple has no known element type. */
struct array_type array_type_of_hlo(struct string_view shape);

static inline int64_t array_type_bytes(const struct array_type *type)
{
    return (type->elements * type->element->bits + 7) / 8;
}

static inline bool array_type_is_like_weights(const struct array_type *type)
{
    return type->rank >= 2 && strstr(type->element->name, "float");
}

bool array_types_are_equal(const struct array_type *a, const struct array_type *b);

struct array_text {
    char text[24 + 22 * TAPE_MAX_RANK];
};

/* Such as "float32[32, 128]". */
struct array_text array_type_text(const struct array_type *type);
