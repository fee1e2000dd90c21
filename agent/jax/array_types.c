#include "agent/jax/array_types.h"

#include "agent/wire.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHAPE_ELEMENT_TYPE = 2,
    SHAPE_DIMENSIONS = 3,
};

/* No array has more, and sums of such numbers stay far from overflow. */
#define MOST_ELEMENTS (INT64_C(1) << 46)

static const struct element_type types[] = {
    {"bool", 1, 1, 8, 11},
    {"int8", 2, 2, 8, 1},
    {"int16", 3, 3, 16, 2},
    {"int32", 4, 4, 32, 3},
    {"int64", 5, 5, 64, 4},
    {"uint8", 6, 6, 8, 0},
    {"uint16", 7, 7, 16, 27},
    {"uint32", 8, 8, 32, 28},
    {"uint64", 9, 9, 64, 29},
    {"float16", 10, 10, 16, 5},
    {"float32", 11, 11, 32, 6},
    {"float64", 12, 12, 64, 7},
    {"bfloat16", 13, 16, 16, 15},
    {"complex64", 14, 15, 64, 9},
    {"complex128", 15, 18, 128, 10},
    {"float8_e5m2", 16, 19, 8, 23},
    {"float8_e4m3fn", 17, 20, 8, 24},
    {"float8_e4m3b11fnuz", 18, 23, 8, -1},
    {"float8_e5m2fnuz", 19, 24, 8, 25},
    {"float8_e4m3fnuz", 20, 25, 8, 26},
    {"int4", 21, 21, 4, -1},
    {"uint4", 22, 22, 4, -1},
    {"int2", 24, 26, 2, -1},
    {"uint2", 25, 27, 2, -1},
    {"float8_e4m3", 26, 28, 8, -1},
    {"float8_e3m4", 27, 29, 8, -1},
    {"float8_e8m0fnu", 28, 33, 8, 44},
    {"float4_e2m1fn", 29, 32, 4, -1},
    {"unknown", 0, 0, 0, -1},
};

static struct array_type scalar_of(int64_t number, bool is_hlos)
{
    const struct element_type *type = types;
    while (type->bits && (is_hlos ? type->hlo : type->pjrt) != number)
        type++;
    return (struct array_type){type, .elements = 1};
}

static void add_dimension(struct array_type *type, int64_t size)
{
    if (type->rank < TAPE_MAX_RANK)
        type->sizes[type->rank] = size;
    type->rank++;
    if (size < 0 || __builtin_mul_overflow(type->elements, size, &type->elements) ||
        type->elements > MOST_ELEMENTS)
        type->elements = 0;
}

struct array_type array_type_of_pjrt(int element, const int64_t *sizes, size_t rank)
{
    struct array_type type = scalar_of(element, false);
    for (size_t i = 0; i < rank; i++)
        add_dimension(&type, sizes[i]);
    return type;
}

struct array_type array_type_of_hlo(struct string_view shape)
{
    struct array_type type = scalar_of(wire_integer(shape, SHAPE_ELEMENT_TYPE), true);
    struct string_view sizes = wire_first(shape, SHAPE_DIMENSIONS);
    for (int64_t size; wire_take_packed(&sizes, &size);)
        add_dimension(&type, size);
    return type;
}

bool array_types_are_equal(const struct array_type *a, const struct array_type *b)
{
    return a->element == b->element && a->elements == b->elements && a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, sizeof(a->sizes)) == 0;
}

struct array_text array_type_text(const struct array_type *type)
{
    struct array_text out;
    char *next = stpcpy(stpcpy(out.text, type->element->name), "[");
    for (size_t i = 0; i < type->rank && i < TAPE_MAX_RANK; i++)
        next += sprintf(next, "%s%" PRId64, i ? ", " : "", type->sizes[i]);
    stpcpy(next, type->rank > TAPE_MAX_RANK ? ", ...]" : "]");
    return out;
}
