#include "agent/pytorch/shapes.h"

#include "tape/dtypes.h"
#include "tape/names.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_TENSORS = 16,
    MAX_TEXT = 512,
    /* Sizes that never repeat must leave room in the name table for everything else. */
    MAX_SIGNATURES = TAPE_MAX_NAMES / 4,
    MAX_BYTES = TAPE_NAME_BYTES / 4,
    SLOT_COUNT = 2 * MAX_SIGNATURES,
};

struct signature {
    struct tensor_shape shapes[MAX_TENSORS];
    size_t count;
    bool is_cut;
    uint64_t hash;
};

struct text {
    char characters[MAX_TEXT];
    size_t length;
};

/* An open-addressed table that only grows. A slot holds the top of a hash above a name. */
static _Atomic uint64_t slots[SLOT_COUNT];
static _Atomic int64_t signature_count, bytes_taken;
static _Atomic bool has_warned;
_Static_assert((TAPE_MAX_NAMES & (TAPE_MAX_NAMES - 1)) == 0, "names are masked out of slots");

static void read_signature(struct signature *signature, struct inputs inputs)
{
    signature->count = signature->hash = 0;
    signature->is_cut = false;
    for (size_t i = 0; i < inputs.count && !signature->is_cut; i++) {
        struct tensor_shape shape;
        if (inputs.values[i].tag != TAG_TENSOR ||
            !tensor_read_shape(inputs.values[i].tensor, &shape))
            continue;
        if (signature->count == MAX_TENSORS) {
            signature->is_cut = true;
            signature->hash = ~signature->hash;
            break;
        }
        signature->shapes[signature->count++] = shape;
        size_t bytes = shape.sizes ? shape.rank * sizeof(int64_t) : 0;
        uint64_t seed = signature->hash + 2 * (uint64_t)shape.type + !shape.sizes;
        signature->hash = XXH3_64bits_withSeed(shape.sizes, bytes, seed);
    }
}

static __attribute__((format(printf, 2, 3))) void append(struct text *text, const char *format, ...)
{
    size_t room = MAX_TEXT - text->length;
    va_list arguments;
    va_start(arguments, format);
    size_t wanted = vsnprintf(text->characters + text->length, room, format, arguments);
    va_end(arguments);
    text->length += wanted < room ? wanted : room - 1;
}

static void append_shape(struct text *text, struct tensor_shape shape)
{
    if (tape_dtype(shape.type).name)
        append(text, "%s[", tape_dtype(shape.type).name);
    else
        append(text, "dtype%d[", shape.type);
    for (size_t i = 0; shape.sizes && i < shape.rank; i++)
        append(text, "%s%" PRId64, i ? ", " : "", shape.sizes[i]);
    append(text, "%s]", shape.sizes ? "" : "?");
}

static __attribute__((noinline)) tape_name describe(const struct signature *signature)
{
    struct text text = {.length = 0};
    for (size_t i = 0; i < signature->count; i++) {
        append(&text, "%s", i ? ", " : "");
        append_shape(&text, signature->shapes[i]);
    }
    append(&text, "%s", signature->is_cut ? ", ..." : "");
    bytes_taken += (int64_t)text.length + 1;
    return tape_intern(text.characters, text.length);
}

/* 0 once there are too many. */
static tape_name name_of(const struct signature *signature)
{
    uint64_t tag = signature->hash & ~(uint64_t)(TAPE_MAX_NAMES - 1);
    /* Ends because the table is never more than half full. */
    for (size_t i = signature->hash % SLOT_COUNT;; i = (i + 1) % SLOT_COUNT) {
        uint64_t slot = atomic_load_explicit(&slots[i], memory_order_acquire);
        if (slot && (slot ^ tag) < TAPE_MAX_NAMES)
            return (tape_name)(slot ^ tag);
        if (slot)
            continue;
        if (signature_count >= MAX_SIGNATURES || bytes_taken >= MAX_BYTES) {
            if (!atomic_exchange(&has_warned, true))
                tape_warn(
                    "the inputs of ops have had %d different shapes; new ones are not recorded",
                    (int)signature_count);
            return 0;
        }
        signature_count++;
        tape_name name = describe(signature);
        atomic_compare_exchange_strong(&slots[i], &slot, tag | name);
        return name;
    }
}

void shapes_put(struct inputs inputs)
{
    struct signature signature;
    read_signature(&signature, inputs);
    tape_name name = signature.count ? name_of(&signature) : 0;
    if (name)
        tape_put(TAPE_SHAPES, &(struct tape_text){name});
}
