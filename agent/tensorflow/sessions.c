#include "agent/tensorflow/sessions.h"

#include "agent/tensorflow/purpose.h"
#include "tape/names.h"

#include <errno.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    KNOWN_RUNS = 4096,
    KIND_MASK = 0xff
};

struct walk {
    const struct tensorflow_api *tf;
    void *seen; /* a tree of operations, for tsearch */
    void **pending;
    size_t count, room;
};

static int by_address(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep_operation(void *operation)
{
    (void)operation;
}

static bool is_new(struct walk *walk, void *operation)
{
    return operation && !tfind(operation, &walk->seen, by_address) &&
           tsearch(operation, &walk->seen, by_address);
}

/* Without memory, a part of the graph is left out. */
static void reach(struct walk *walk, void *operation)
{
    if (!is_new(walk, operation))
        return;
    if (walk->count == walk->room) {
        size_t room = 2 * walk->room + 64;
        void **larger = reallocarray(walk->pending, room, sizeof(*larger));
        if (!larger)
            return;
        walk->pending = larger;
        walk->room = room;
    }
    walk->pending[walk->count++] = operation;
}

static void reach_inputs(struct walk *walk, void *operation)
{
    const struct tensorflow_api *tf = walk->tf;
    for (int i = tf->TF_OperationNumInputs(operation) - 1; i >= 0; i--)
        reach(walk, tf->TF_OperationInput((struct tf_port){operation, i}).operation);
    int count = tf->TF_OperationNumControlInputs(operation);
    void **controls = count ? calloc(count, sizeof(*controls)) : NULL;
    if (!controls)
        return;
    tf->TF_OperationGetControlInputs(operation, controls, count);
    for (int i = 0; i < count; i++)
        reach(walk, controls[i]);
    free(controls);
}

static enum tape_span_kind find_purpose(const struct session_run *run)
{
    int saved_errno = errno;
    struct walk walk = {.tf = run->tf};
    for (int i = 0; i < run->feed_count; i++)
        is_new(&walk, run->feeds[i].operation);
    for (int i = 0; i < run->fetch_count; i++)
        reach(&walk, run->fetches[i].operation);
    for (int i = 0; i < run->target_count; i++)
        reach(&walk, run->targets[i]);
    unsigned clues = 0;
    while (walk.count) {
        void *operation = walk.pending[--walk.count];
        clues |= purpose_clues(view_of(run->tf->TF_OperationName(operation)),
                               view_of(run->tf->TF_OperationOpType(operation)));
        reach_inputs(&walk, operation);
    }
    tdestroy(walk.seen, keep_operation);
    free(walk.pending);
    errno = saved_errno;
    return purpose_of(clues, run->fetch_count > 0);
}

/* With its name, because another graph may get the same addresses. */
static uint64_t hash_of(const struct tensorflow_api *tf, void *operation, uint64_t role)
{
    const char *name = tf->TF_OperationName(operation);
    return XXH3_64bits_withSeed(name, strlen(name), (uintptr_t)operation + role);
}

/* A sum, since the order of feeds and fetches makes no difference. */
static uint64_t signature_of(const struct session_run *run)
{
    uint64_t sum = 0;
    for (int i = 0; i < run->feed_count; i++)
        sum += hash_of(run->tf, run->feeds[i].operation, 0);
    for (int i = 0; i < run->fetch_count; i++)
        sum += hash_of(run->tf, run->fetches[i].operation, 1);
    for (int i = 0; i < run->target_count; i++)
        sum += hash_of(run->tf, run->targets[i], 2);
    return sum & ~(uint64_t)KIND_MASK;
}

struct tape_span_begin sessions_describe(const struct session_run *run)
{
    /* Signatures, with their kinds in the lowest byte. */
    static _Atomic uint64_t known[KNOWN_RUNS];
    uint64_t signature = signature_of(run);
    _Atomic uint64_t *slot = &known[(signature >> 32) % KNOWN_RUNS];
    uint64_t entry = *slot;
    if (!entry || (entry & ~(uint64_t)KIND_MASK) != signature) {
        entry = signature | find_purpose(run);
        *slot = entry;
    }
    int64_t kind = (int64_t)(entry & KIND_MASK);
    return (struct tape_span_begin){
        .name = tape_intern_again("Session.run"),
        .kind = kind,
        .object = kind == TAPE_SPAN_GRAPH_CALL ? (int64_t)(signature >> 32) : 0};
}
