#include "agent/python/dicts.h"

#include "agent/readable.h"

#include <stddef.h>

enum {
    MAX_SEARCHED = 128,
    MAX_ENTRY_WORDS = 3,
    MAX_INDEX_BITS = 32,
    TABLES_IN_DICT = 32, /* ma_keys, and then ma_values */
};

/* `values` is NULL unless the dict shares its keys with those of other instances. */
struct tables {
    const char *keys, *values;
};

/* The start of a PyDictKeysObject. Its indices follow, and then its entries. */
union keys_head {
    struct {
        ssize_t references, size;
        const void *look_up;
        ssize_t usable, count;
    } old; /* of 3.10 */
    struct {
        ssize_t references;
        uint8_t size_bits, index_bits, has_only_strings;
        uint32_t version;
        ssize_t usable, count;
    } new;
};

/* An entry ends in its key and its value. */
struct entries {
    size_t offset, count, words;
};

static struct iovec part(const void *address, size_t size)
{
    return (struct iovec){(void *)address, size};
}

/* The pointers may be anything, which arithmetic on them would not allow. */
static const void *after(const void *address, size_t bytes)
{
    return (const void *)((uintptr_t)address + bytes);
}

static struct entries entries_of(const union keys_head *head)
{
    if (py.minor_version > 10)
        return (struct entries){
            sizeof(head->new) + ((size_t)1 << head->new.index_bits % MAX_INDEX_BITS),
            (size_t)head->new.count, head->new.has_only_strings ? 2 : MAX_ENTRY_WORDS};
    size_t size = (size_t)head->old.size, width = size <= 0xff ? 1 : size <= 0xffff ? 2 : 4;
    return (struct entries){sizeof(head->old) + size * width, (size_t)head->old.count,
                            MAX_ENTRY_WORDS};
}

static bool find(const py_object *dict, const py_object *key, struct dict_hint *hint)
{
    struct tables tables;
    union keys_head head;
    const void *words[MAX_SEARCHED * MAX_ENTRY_WORDS];
    if (!read_safely(&tables, (struct iovec[]){part(after(dict, TABLES_IN_DICT), sizeof(tables))},
                     1) ||
        !read_safely(&head, (struct iovec[]){part(tables.keys, sizeof(head))}, 1))
        return false;
    struct entries entries = entries_of(&head);
    size_t count = (entries.count < MAX_SEARCHED ? entries.count : MAX_SEARCHED) * entries.words;
    const void *first = after(tables.keys, entries.offset);
    if (!read_safely(words, (struct iovec[]){part(first, count * sizeof(*words))}, 1))
        return false;
    for (size_t word = entries.words - 2; word < count; word += entries.words) {
        if (words[word] != key)
            continue;
        /* From 3.13, a word of sizes comes before the values. */
        size_t index = word / entries.words + (py.minor_version >= 13);
        hint->keys = tables.keys;
        hint->values = tables.values;
        hint->key_at = after(first, word * sizeof(*words));
        hint->value_at = tables.values ? after(tables.values, index * sizeof(*words))
                                       : after(first, (word + 1) * sizeof(*words));
        return true;
    }
    return false;
}

/* The tables are read last: if they are still the dict's, so were the key and the value. */
static const py_object *read_as_hinted(const py_object *dict, const py_object *key,
                                       const struct dict_hint *hint)
{
    struct {
        const py_object *key, *value;
        struct tables tables;
    } seen;
    const struct iovec parts[] = {part(hint->key_at, sizeof(void *)),
                                  part(hint->value_at, sizeof(void *)),
                                  part(after(dict, TABLES_IN_DICT), sizeof(seen.tables))};
    bool is_current = read_safely_in_order(&seen, parts, sizeof(parts) / sizeof(*parts)) &&
                      seen.key == key && seen.tables.keys == hint->keys &&
                      seen.tables.values == hint->values;
    return is_current ? seen.value : NULL;
}

const py_object *python_peek_at_entry(const py_object *dict, const py_object *key,
                                      struct dict_hint *hint)
{
    const py_object *value = hint->keys ? read_as_hinted(dict, key, hint) : NULL;
    return value || !find(dict, key, hint) ? value : read_as_hinted(dict, key, hint);
}
