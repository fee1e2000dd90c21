#include "tests/ordering/weak_memory.h"

#include "tests/unit/pick.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <ucontext.h>

enum {
    HISTORY = 4,
    LOCATION_BITS = 16,
    MOST_PLACES = 32,
    STACK_BYTES = 1 << 16,
    MOST_LOCAL_BYTES = 256,
    NS_PER_ACCESS = 5000,
    VISIBLE_AFTER_NS = 500000,
};

/* For each thread, how many of its accesses are known to have happened before. */
struct clock {
    uint32_t of[WEAK_THREADS];
};

struct store {
    uint64_t value;
    int64_t time;
    bool is_sequential;
    struct clock released;
    struct clock seen; /* when each thread first wrote or read it, or 0 */
};

static struct location {
    const void *address;
    uint64_t run;
    struct clock reads, writes;   /* the last plain ones */
    struct store stores[HISTORY]; /* newest first */
    int store_count;
} locations[1 << LOCATION_BITS];

/* They are coroutines, so each keeps a copy of the program's thread-local variables. */
static struct thread {
    ucontext_t context;
    void (*run)(int thread);
    bool has_ended;
    struct clock clock;
    char locals[MOST_LOCAL_BYTES];
    char stack[STACK_BYTES];
} threads[WEAK_THREADS];

static struct thread *own;
static int thread_count, turn_left;
static ucontext_t scheduler;
static char *locals;
static size_t local_bytes;
static uint64_t runs;
static uint64_t random_state;
static int64_t now;
static const char *fault;
static const void *places[MOST_PLACES];
static int place_count, relaxed_place = -1;

static int below(int limit)
{
    return (int)pick(&random_state, limit);
}

int weak_own_thread(void)
{
    return (int)(own - threads) + 1;
}

static uint32_t *own_entry(struct clock *clock)
{
    return &clock->of[own - threads];
}

static void merge(struct clock *into, const struct clock *from)
{
    for (int i = 0; i < WEAK_THREADS; i++)
        into->of[i] = from->of[i] > into->of[i] ? from->of[i] : into->of[i];
}

void weak_fault(const char *what)
{
    fault = what;
    setcontext(&scheduler);
}

static void step(void)
{
    if (--turn_left <= 0)
        swapcontext(&own->context, &scheduler);
    now += NS_PER_ACCESS;
    ++*own_entry(&own->clock);
}

int64_t weak_now(void)
{
    step();
    return now;
}

bool weak_has_ended(int thread)
{
    step();
    if (threads[thread - 1].has_ended)
        merge(&own->clock, &threads[thread - 1].clock);
    return threads[thread - 1].has_ended;
}

static void run_own_thread(void)
{
    own->run(weak_own_thread());
    own->has_ended = true;
}

int weak_start_thread(void (*run)(int thread))
{
    struct thread *thread = &threads[thread_count++];
    thread->run = run;
    thread->has_ended = false;
    thread->clock = own ? own->clock : (struct clock){0};
    thread->clock.of[thread - threads] = 1;
    memset(thread->locals, 0, sizeof(thread->locals));
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = thread->stack, .ss_size = STACK_BYTES};
    thread->context.uc_link = &scheduler;
    makecontext(&thread->context, run_own_thread, 0);
    return thread_count;
}

static int find_locals(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    locals = program->dlpi_tls_data;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_TLS)
            local_bytes = program->dlpi_phdr[i].p_memsz;
    }
    return 1;
}

static struct thread *choose_thread(void)
{
    for (int i = 0, first = below(thread_count); i < thread_count; i++) {
        if (!threads[(first + i) % thread_count].has_ended)
            return &threads[(first + i) % thread_count];
    }
    return NULL;
}

const char *weak_run(uint64_t seed, void (*first)(int thread))
{
    dl_iterate_phdr(find_locals, NULL);
    if (local_bytes > MOST_LOCAL_BYTES)
        return "too many thread-local variables";
    random_state = seed;
    runs++;
    fault = NULL;
    thread_count = 0;
    weak_start_thread(first);
    while (!fault && (own = choose_thread())) {
        /* Short turns find races, and long ones leave the others asleep for milliseconds. */
        turn_left = 1 + below(below(8) ? 12 : 400);
        memcpy(locals, own->locals, local_bytes);
        swapcontext(&scheduler, &own->context);
        memcpy(own->locals, locals, local_bytes);
    }
    own = NULL;
    return fault;
}

static struct location *location_of(const void *address)
{
    size_t index = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LOCATION_BITS);
    while (locations[index].run == runs && locations[index].address != address)
        index = (index + 1) % (1 << LOCATION_BITS);
    if (locations[index].run != runs)
        locations[index] = (struct location){.address = address, .run = runs};
    return &locations[index];
}

static bool all_happened(const struct clock *accesses)
{
    for (int i = 0; i < WEAK_THREADS; i++) {
        if (accesses->of[i] > own->clock.of[i])
            return false;
    }
    return true;
}

void weak_touch(const void *address, bool is_write)
{
    if (!own || address == &errno || (uintptr_t)address - (uintptr_t)locals < local_bytes)
        return;
    struct location *location = location_of(address);
    if (!all_happened(&location->writes) || (is_write && !all_happened(&location->reads)))
        weak_fault("a data race");
    *own_entry(is_write ? &location->writes : &location->reads) = ++*own_entry(&own->clock);
}

int weak_ordering_places(void)
{
    return place_count;
}

void weak_relax_place(int place)
{
    relaxed_place = place;
}

static int order_of(struct weak_access access)
{
    if (access.order != __ATOMIC_ACQUIRE && access.order != __ATOMIC_RELEASE)
        return access.order;
    int place = 0;
    while (place < place_count && places[place] != access.place)
        place++;
    if (place == place_count && place < MOST_PLACES)
        places[place_count++] = access.place;
    return place == relaxed_place ? __ATOMIC_RELAXED : access.order;
}

/* Memory itself always has the newest value. Both processors put the low bytes first. */
static uint64_t in_memory(struct weak_access access)
{
    uint64_t value = 0;
    memcpy(&value, access.address, access.size);
    return value;
}

static struct location *begin_access(struct weak_access access)
{
    step();
    struct location *location = location_of(access.address);
    if (!location->store_count)
        location->stores[location->store_count++].value = in_memory(access);
    return location;
}

static bool hides_older_stores(const struct store *store, int order)
{
    for (int i = 0; i < WEAK_THREADS; i++) {
        if (store->seen.of[i] && store->seen.of[i] <= own->clock.of[i])
            return true;
    }
    return now - store->time > VISIBLE_AFTER_NS ||
           (store->is_sequential && order == __ATOMIC_SEQ_CST);
}

static uint64_t read_store(struct store *store, int order)
{
    if (!*own_entry(&store->seen))
        *own_entry(&store->seen) = *own_entry(&own->clock);
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE)
        merge(&own->clock, &store->released);
    return store->value;
}

/* `released` is what an update passes on from the store that it read. */
static void add_store(struct weak_access access, uint64_t value, int order, struct clock released)
{
    struct location *location = location_of(access.address);
    struct store *stores = location->stores;
    memmove(stores + 1, stores, (HISTORY - 1) * sizeof(*stores));
    location->store_count += location->store_count < HISTORY;
    if (order != __ATOMIC_RELAXED && order != __ATOMIC_ACQUIRE)
        merge(&released, &own->clock);
    memcpy(access.address, &value, access.size);
    *stores = (struct store){in_memory(access), now, order == __ATOMIC_SEQ_CST, released, {{0}}};
    *own_entry(&stores->seen) = *own_entry(&own->clock);
}

uint64_t weak_load(struct weak_access access)
{
    if (!own)
        return in_memory(access);
    struct location *location = begin_access(access);
    int order = order_of(access), oldest = 0;
    while (oldest + 1 < location->store_count &&
           !hides_older_stores(&location->stores[oldest], order))
        oldest++;
    return read_store(&location->stores[below(oldest + 1)], order);
}

void weak_store(struct weak_access access, uint64_t value)
{
    if (own) {
        begin_access(access);
        add_store(access, value, order_of(access), (struct clock){0});
    } else {
        memcpy(access.address, &value, access.size);
    }
}

uint64_t weak_update(struct weak_access access, enum weak_update how, uint64_t value,
                     uint64_t expected)
{
    struct store *newest = begin_access(access)->stores;
    int order = order_of(access);
    uint64_t before = read_store(newest, order);
    if (how != WEAK_COMPARE || before == expected)
        add_store(access, how == WEAK_ADD ? before + value : value, order, newest->released);
    return before;
}
