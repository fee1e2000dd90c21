/* Marks its work through steptape.h and NVTX, and uses no GPU. Usage: marks SCENARIO [ARGUMENT...]
 */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>
#include <unistd.h>

enum {
    STEPS = 5,
    PAUSE_US = 2000
};

static void *end_op(void *op)
{
    steptape_op_end(*(steptape_op *)op);
    return NULL;
}

static void with_api(void)
{
    for (int step = 0; step < STEPS; step++) {
        int64_t queued = steptape_now();
        usleep(PAUSE_US);
        steptape_range_push("layer");
        steptape_op op = steptape_op_start("solve", queued);
        usleep(PAUSE_US);
        steptape_op_compute_start(op);
        usleep(PAUSE_US);
        steptape_op_compute_end(op);
        usleep(PAUSE_US);
        pthread_t other;
        pthread_create(&other, NULL, end_op, &op);
        pthread_join(other, NULL);
        steptape_range_pop();
        steptape_step();
    }
    steptape_range_pop(); /* one too many */
}

static void with_nvtx(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t registered = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, "sweep"),
    };
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("iteration");
        nvtxRangePushW(L"gr\u00f6\u00dfe \u20ac");
        nvtxRangePop();
        /* Each domain has its own stack, so this pop ends "inner" and not "sweep". */
        nvtxRangePushA("inner");
        nvtxDomainRangePushEx(domain, &registered);
        nvtxRangePop();
        usleep(PAUSE_US);
        nvtxDomainRangePop(domain);
        nvtxRangeEnd(nvtxRangeStartA("started"));
        nvtxRangePop();
    }
}

static void with_hostile_names(void)
{
    steptape_range_push("quote\" back\\slash \x1b[31mred\n bad\xff\xc0 </script>");
    usleep(PAUSE_US);
    steptape_range_pop();
    steptape_step();
}

static void with_pool(void)
{
    static char pool[2000];
    steptape_range_push("weights");
    steptape_pool_allocate(1, pool, 1000);
    steptape_range_pop();
    for (size_t bytes = 100; bytes <= 300; bytes += 100) {
        steptape_range_push("scratch");
        steptape_pool_allocate(1, pool + 1000, bytes);
        steptape_pool_free(1, pool + 1000, bytes);
        steptape_range_pop();
        steptape_step();
    }
}

static void mark(const char *way, const char *label)
{
    if (strcmp(way, "api") == 0) {
        steptape_range_push(label);
        steptape_range_pop();
    } else if (strcmp(way, "op") == 0) {
        steptape_op_end(steptape_op_start(label, 0));
    } else if (strcmp(way, "nvtx") == 0) {
        nvtxRangePushA(label);
        nvtxRangePop();
    } else {
        nvtxRangePushEx(&(nvtxEventAttributes_t){
            .version = NVTX_VERSION,
            .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
            .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
            .message.registered = nvtxDomainRegisterStringA(NULL, label),
        });
        nvtxRangePop();
    }
}

static void with_flood(const char *way, long count)
{
    char label[32];
    for (long i = 0; i < count; i++) {
        if (i == count - 1) {
            mark(way, "layer_0");
            mark(way, "layer_79");
            mark("op", "late_op");
        }
        snprintf(label, sizeof(label), "step_%ld", i);
        mark(way, label);
        /* No real job is so fast that the writer cannot keep up. */
        if (i % 100 == 0)
            usleep(PAUSE_US);
    }
}

static void *serve(void *number)
{
    char label[32];
    snprintf(label, sizeof(label), "Thread-%ld", *(long *)number);
    pthread_setname_np(pthread_self(), label);
    snprintf(label, sizeof(label), "request %ld", *(long *)number);
    mark("api", label);
    return NULL;
}

static void with_threads(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, &i);
        pthread_join(thread, NULL);
    }
    steptape_step();
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "api") == 0)
        with_api();
    else if (strcmp(scenario, "nvtx") == 0)
        with_nvtx();
    else if (strcmp(scenario, "pool") == 0)
        with_pool();
    else if (strcmp(scenario, "names") == 0)
        with_hostile_names();
    else if (strcmp(scenario, "flood") == 0 && argc == 4)
        with_flood(argv[2], strtol(argv[3], NULL, 10));
    else if (strcmp(scenario, "threads") == 0 && argc == 3)
        with_threads(strtol(argv[2], NULL, 10));
    else
        return 2;
    puts("done");
    return 0;
}
