#include "host_timers/nvtx_strings.h"

#include "tape/label_patterns.h"
#include "tape/names.h"

#include <string.h>

enum {
    NAME_BITS = 17,
    NUMBER_BITS = 29,
    NO_NUMBER = (1 << NUMBER_BITS) - 1,
    MAX_DIGITS = 9,
};

_Static_assert(TAPE_MAX_NAMES <= 1 << NAME_BITS, "a name must fit");

union handle {
    uint64_t bits;
    struct {
        uint64_t name : NAME_BITS, example : NAME_BITS, is_folded : 1, number : NUMBER_BITS;
    };
};

static uint64_t last_number_of(const char *text, size_t length)
{
    struct label_number last = label_last_number(text, length);
    uint64_t number = 0;
    for (size_t i = 0; i < last.length && number < NO_NUMBER; i++)
        number = number * 10 + (uint64_t)(text[last.start + i] - '0');
    return last.length && number < NO_NUMBER ? number : NO_NUMBER;
}

uint64_t nvtx_register_string(const char *text)
{
    text = text ? text : "";
    size_t length = strlen(text);
    struct label_name label = tape_intern_label(text, length);
    return (union handle){.name = label.name,
                          .example = label.example,
                          .is_folded = label.is_folded,
                          .number = label.is_folded ? last_number_of(text, length) : 0}
        .bits;
}

/* Returns the end of the digits, of which there are at least `width`. */
static char *put_number(char *out, uint64_t number, size_t width)
{
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    digits = digits > width ? digits : width;
    for (size_t i = digits; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + digits;
}

struct nvtx_string nvtx_registered_string(uint64_t handle, char *scratch, size_t size)
{
    union handle known = {handle};
    struct nvtx_string string = {{known.name, known.is_folded, known.example},
                                 tape_name_text(known.example ? known.example : known.name)};
    if (!known.example || known.number == NO_NUMBER)
        return string;
    size_t length = strlen(string.text);
    struct label_number last = label_last_number(string.text, length);
    if (!last.length || length + MAX_DIGITS >= size)
        return string;
    size_t width = string.text[last.start] == '0' ? last.length : 0;
    size_t end = last.start + last.length;
    char *out = put_number(mempcpy(scratch, string.text, last.start), known.number, width);
    memcpy(out, string.text + end, length - end + 1);
    string.text = scratch;
    return string;
}
