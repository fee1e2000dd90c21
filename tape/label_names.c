#include "tape/label_names.h"

#include "tape/label_patterns.h"
#include "tape/names.h"

#include <stdatomic.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_PATTERN_LENGTH = 1024,
    MAX_WORD_LENGTH = 32,
    FEW_VARIANTS = 128,
    MAX_VARIANTS = 1024,
    MAX_PATTERNS_PER_WORD = 2048,
    RECENT_COUNT = 4096,
    USES_THAT_RECUR = 4,
};

/* A label gets in while labels have less than this many sixteenths of the table. So no flood of one
 * kind keeps out the kinds after it, and more than half is left for names that are no labels. */
enum share {
    SHARE_OF_MANY_VARIANTS = 2,
    SHARE_OF_FEW_VARIANTS = 3,
    SHARE_OF_PATTERNS = 4,
    SHARE_OF_RECURRING = 5,
    SHARE_OF_FRAMEWORKS = 6,
};

static _Atomic int64_t names_taken, bytes_taken;

/* By the name of a pattern, or of a first word. Untouched pages cost no memory. */
static struct family {
    _Atomic uint16_t labels, counted_patterns; /* how many of each have been given names */
    _Atomic uint32_t example;
} families[TAPE_MAX_NAMES];

/* The reducer finds steps, input and collectives by these. */
static bool is_frameworks(const char *text, size_t length)
{
    static const char *const starts[] = {
        "Optimizer.",
        "ProfilerStep#",
        "enumerate(DataLoader)#",
        "nccl",
        "NCCL",
        "gloo:",
        "aten::",
        "autograd::",
        "DataParallel.",
        "DistributedDataParallel.",
        "FullyShardedDataParallel.",
        "FSDP::",
    };
    for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++) {
        if (length >= strlen(starts[i]) && memcmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

/* Counts a use of a label that has no name, and forgets it once enough others have come. */
static bool recurs(const char *text, size_t length)
{
    static _Atomic uint64_t recent[RECENT_COUNT];
    uint64_t hash = XXH3_64bits(text, length), tag = hash / RECENT_COUNT * RECENT_COUNT;
    uint64_t uses = atomic_load_explicit(&recent[hash % RECENT_COUNT], memory_order_relaxed) - tag;
    uses = uses < USES_THAT_RECUR ? uses + 1 : uses == USES_THAT_RECUR ? uses : 1;
    atomic_store_explicit(&recent[hash % RECENT_COUNT], tag + uses, memory_order_relaxed);
    return uses == USES_THAT_RECUR;
}

static bool has_room(int share)
{
    return names_taken < TAPE_MAX_NAMES / 16 * (int64_t)share &&
           bytes_taken < TAPE_NAME_BYTES / 16 * (int64_t)share;
}

static tape_name add(const char *text, size_t length)
{
    names_taken++;
    bytes_taken += (int64_t)(length < TAPE_MAX_NAME_LENGTH ? length : TAPE_MAX_NAME_LENGTH) + 1;
    return tape_intern(text, length);
}

/* `favour` is the share that this label has whatever its kind, or 0. Returns 0 if there is no room.
 */
static tape_name add_variant(const char *text, size_t length, _Atomic uint16_t *count, int favour)
{
    /* The first serves as the example of the rest. */
    int share = !*count                 ? SHARE_OF_RECURRING
                : *count < FEW_VARIANTS ? SHARE_OF_FEW_VARIANTS
                                        : SHARE_OF_MANY_VARIANTS;
    if (*count >= MAX_VARIANTS || !has_room(favour ? favour : share))
        return 0;
    ++*count;
    return add(text, length);
}

/* The first word and a star, or 0 if there is no room. */
static tape_name name_of_first_word(const char *pattern, size_t length, int share)
{
    char word[MAX_WORD_LENGTH + 1];
    size_t end = 0;
    for (; end < length && end < MAX_WORD_LENGTH; end++) {
        if ((pattern[end] | ' ') < 'a' || (pattern[end] | ' ') > 'z')
            break;
        word[end] = pattern[end];
    }
    word[end++] = '*';
    tape_name name = tape_find_name(word, end);
    return name || !has_room(share) ? name : add(word, end);
}

/* Labels that differ in more than numbers, such as file names, are limited by their first word. */
static struct label_name name_of_pattern(const char *pattern, size_t length, int favour)
{
    tape_name name = tape_find_name(pattern, length);
    if (name)
        return (struct label_name){name, false, 0};
    int share = favour ? favour : SHARE_OF_PATTERNS;
    tape_name word = name_of_first_word(pattern, length, share);
    if (!word)
        return (struct label_name){tape_intern_string(TAPE_OTHER_LABELS), true, 0};
    _Atomic uint16_t *count = &families[word].labels;
    if (!has_room(share) || (!favour && *count >= MAX_PATTERNS_PER_WORD))
        return (struct label_name){word, true, 0};
    *count += *count < MAX_PATTERNS_PER_WORD;
    return (struct label_name){add(pattern, length), false, 0};
}

static __attribute__((noinline)) struct label_name intern_new_label(const char *text, size_t length)
{
    int favour = is_frameworks(text, length) ? SHARE_OF_FRAMEWORKS
                 : recurs(text, length)      ? SHARE_OF_RECURRING
                                             : 0;
    char folded[MAX_PATTERN_LENGTH];
    size_t head = length < sizeof(folded) ? length : sizeof(folded);
    size_t folded_length = label_fold(folded, text, head, LABEL_FOLD_NUMBERS).length;
    struct label_name pattern = name_of_pattern(folded, folded_length, favour);
    if (pattern.is_folded || (folded_length == length && memcmp(folded, text, length) == 0))
        return pattern;

    struct family *family = &families[pattern.name];
    tape_name name = add_variant(text, length, &family->labels, favour);
    if (name) {
        family->example = (uint32_t)name;
        return (struct label_name){name, false, 0};
    }
    folded_length = label_fold(folded, text, head, LABEL_FOLD_COUNTERS).length;
    name = tape_find_name(folded, folded_length);
    if (!name && (folded_length != head || memcmp(folded, text, head) != 0))
        name = add_variant(folded, folded_length, &family->counted_patterns, favour);
    return (struct label_name){name ? name : pattern.name, true, family->example};
}

struct label_name tape_intern_label(const char *text, size_t length)
{
    tape_name name = tape_find_name(text, length);
    return name || !length ? (struct label_name){name, false, 0} : intern_new_label(text, length);
}

bool tape_is_counted_label(const char *text, size_t length)
{
    char folded[MAX_PATTERN_LENGTH];
    length = length < sizeof(folded) ? length : sizeof(folded);
    size_t folded_length = label_fold(folded, text, length, LABEL_FOLD_COUNTERS).length;
    return folded_length != length || memcmp(folded, text, length) != 0;
}
