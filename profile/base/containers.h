/* Allocation, growable arrays (from stb_ds) and the macros that go with them. A null pointer is an
 * empty array. Running out of memory ends the program with a message, so nothing here can fail. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Returns `memory`, which came from another allocator, or ends the program if it is NULL. */
void *must_have(void *memory);
void *must_malloc(size_t size);
void *must_realloc(void *memory, size_t size);
void *must_calloc(size_t count, size_t size);
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Adds to `*text`, which must be from must_format() and may move. */
void must_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define STBDS_REALLOC(context, memory, size) must_realloc(memory, size)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

#define SECOND_NS INT64_C(1000000000)
#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof(*(fixed_array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Gives -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Compares two int64_t, or two structs that start with one, for array_sort() or bsearch(). */
static inline int compare_int64(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
/* `item` points at each element in turn. The array must not grow meanwhile. */
#define array_for_each(item, array)                                                                \
    for (__typeof__(&*(array)) item = (array); item && item < (array) + arrlen(array); item++)

/* Points at the first element `item` that meets the condition, or gives NULL. */
#define array_find(item, array, condition)                                                         \
    ({                                                                                             \
        __typeof__(&*(array)) item = (array);                                                      \
        int64_t left_ = arrlen(array);                                                             \
        for (; left_ && !(condition); left_--)                                                     \
            item++;                                                                                \
        left_ ? item : NULL;                                                                       \
    })

/* Like array_find(), but adds the last argument as that element if there is none. */
#define array_find_or_add(item, array, condition, ...)                                             \
    ({                                                                                             \
        __typeof__(&*(array)) found_ = array_find(item, array, condition);                         \
        found_ ? found_ : (arrput((array), (__VA_ARGS__)), &arrlast(array));                       \
    })

/* Removes each element `item` that does not meet the condition, and keeps the order. */
#define array_keep_if(item, array, condition)                                                      \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        array_for_each (item, array) {                                                             \
            if (condition)                                                                         \
                (array)[kept_++] = *item;                                                          \
        }                                                                                          \
        arrsetlen(array, kept_);                                                                   \
    } while (0)

/* Counts the indexes `item` below `count` that meet the condition, by binary search. Those that
 * meet it must come first. */
#define bisect(item, count, condition)                                                             \
    ({                                                                                             \
        int64_t low_ = 0, high_ = (count);                                                         \
        while (low_ < high_) {                                                                     \
            int64_t item = (low_ + high_) / 2;                                                     \
            if (condition)                                                                         \
                low_ = item + 1;                                                                   \
            else                                                                                   \
                high_ = item;                                                                      \
        }                                                                                          \
        low_;                                                                                      \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

#define array_sort(array, compare)                                                                 \
    (arrlen(array) > 1 ? qsort((array), arrlen(array), sizeof(*(array)), (compare)) : (void)0)

/* Points at element `index`, first growing the array with zeroed elements if it is too short. */
#define array_at(array, index)                                                                     \
    ((array) = array_reach((array), sizeof(*(array)), (index)), &(array)[index])
void *array_reach(void *array, size_t item_size, int64_t index);

#define IS_INDEX(index, array) ((index) >= 0 && (index) < arrlen(array))
