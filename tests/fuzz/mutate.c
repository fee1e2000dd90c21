/* What the mutators share. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pick.h"

size_t replace(uint8_t *data, size_t size, size_t room, size_t at, size_t length, const void *text,
               size_t text_length)
{
    if (size - length + text_length > room)
        return size;
    /* `text` may lie in `data`. */
    void *copy = memcpy(must_malloc(text_length), text, text_length);
    memmove(data + at + text_length, data + at + length, size - at - length);
    memcpy(data + at, copy, text_length);
    free(copy);
    return size - length + text_length;
}

int64_t awkward_number(int64_t old, uint64_t *seed)
{
    static const int limits[] = {12, 16, 31, 32, 50, 53, 62, 63};
    uint64_t nudge = pick(seed, 3) - 1, power = UINT64_C(1) << pick(seed, 64);
    switch (pick(seed, 8)) {
    case 0:
        return (int64_t)nudge;
    case 1:
    case 2:
        return pick(seed, 16);
    case 3:
        return (int64_t)((uint64_t)old + nudge);
    case 4:
        return (int64_t)((uint64_t)old + nudge * (power % (UINT64_C(1) << 40)));
    case 5:
        return (int64_t)(0 - (uint64_t)old);
    case 6:
        return (int64_t)(nudge * power);
    default:
        return (int64_t)((UINT64_C(1) << limits[pick(seed, COUNT_OF(limits))]) + nudge);
    }
}
