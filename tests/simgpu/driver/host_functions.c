/* Functions that a stream runs on the host. As in CUDA, a thread of the driver's calls each once
 * the work before it has ended, and none after a fault. They take no time on their stream. */
#include "tests/simgpu/driver/host_functions.h"
#include "tests/simgpu/driver/clock.h"
#include "tests/simgpu/driver/fault.h"

struct host_function {
    int64_t due_ns;
    CUhostFn function;
    void *data;
    struct host_function *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed;
static struct host_function *queue; /* By time, and then in order of arrival. */
static int64_t running_due_ns = INT64_MAX;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Thread_local bool is_worker;

static void run_first(void)
{
    struct host_function *first = queue;
    queue = first->next;
    running_due_ns = first->due_ns;
    pthread_mutex_unlock(&lock);
    if (fault_status() == CUDA_SUCCESS)
        first->function(first->data);
    free(first);
    pthread_mutex_lock(&lock);
    running_due_ns = INT64_MAX;
    pthread_cond_broadcast(&has_changed);
}

static void *work(void *unused)
{
    is_worker = true;
    pthread_mutex_lock(&lock);
    while (true) {
        struct timespec due = timespec_from_ns(queue ? queue->due_ns : 0);
        if (!queue)
            pthread_cond_wait(&has_changed, &lock);
        else if (queue->due_ns > clock_now_ns())
            pthread_cond_timedwait(&has_changed, &lock, &due);
        else
            run_first();
    }
    return unused;
}

static void start_worker(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&has_changed, &attributes);
    start_driver_thread(work, "simgpu-host");
}

void host_functions_add(int64_t due_ns, CUhostFn function, void *data)
{
    pthread_once(&once, start_worker);
    struct host_function *added = NEW(struct host_function), **place = &queue;
    HOLD(&lock);
    while (*place && (*place)->due_ns <= due_ns)
        place = &(*place)->next;
    *added = (struct host_function){due_ns, function, data, *place};
    *place = added;
    pthread_cond_broadcast(&has_changed);
}

void host_functions_await(int64_t model_ns)
{
    HOLD(&lock);
    while (!is_worker && (running_due_ns <= model_ns || (queue && queue->due_ns <= model_ns)))
        pthread_cond_wait(&has_changed, &lock);
}
