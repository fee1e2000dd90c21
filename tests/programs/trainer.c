/* A training loop in miniature, for long runs. Each op allocates a block and launches a kernel.
 *
 * Usage: trainer [NAME=NUMBER...]
 * It prints "ready" once it trains, and at the end its steps, its kernels and its peak. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 1024,
    WEIGHT_BYTES = 1 << 20,
    HOG_BYTES = 1 << 24,
    NEVER = -1
};

enum fate {
    HANG_IN_SYNC = 100,
    SEGFAULT,
    ABORT,
    QUICK_EXIT
};

static struct {
    long steps, ops, step_us, gpu;
    long slow_step, hog_step, odd_step; /* which take long, take memory, and run another op */
    long pause_step;                    /* waits there for a line of input */
    long fate; /* met in an op after the last step: a signal's number, or enum fate */
    long select_from, keep_step;
    long workers; /* threads that run ops beside the loop */
    long later_pause_step;
    long spin_us; /* how long each kernel takes, unless 0 */
} plan = {10, 4, 0, 0, NEVER, NEVER, NEVER, NEVER, 0, NEVER, NEVER, 0, NEVER, 0};

static void read_plan(char **arguments)
{
    static const char *const names[] = {
        "steps",     "ops",      "step_us",          "gpu",    "slow_step",
        "hog_step",  "odd_step", "pause_step",       "fate",   "select_from",
        "keep_step", "workers",  "later_pause_step", "spin_us"};
    long numbers[sizeof(names) / sizeof(*names)];
    memcpy(numbers, &plan, sizeof(numbers));
    for (; *arguments; arguments++) {
        size_t i = 0, length = strcspn(*arguments, "=");
        while (strlen(names[i]) != length || strncmp(*arguments, names[i], length) != 0) {
            if (++i == sizeof(names) / sizeof(*names))
                exit(2);
        }
        numbers[i] = strtol(*arguments + length + 1, NULL, 10);
    }
    memcpy(&plan, numbers, sizeof(numbers));
}

static void *driver;
static CUfunction kernel, spin_kernel;
static __typeof__(cuLaunchKernel) *launch_kernel;
static long kernels, live_bytes, peak_bytes;

#define STRING(name) #name
#define DRIVER(function) ((__typeof__(function) *)dlsym(driver, STRING(function)))

static void start_gpu(void)
{
    static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                              ".visible .entry work_kernel() { ret; }\n"
                              ".visible .entry spin_kernel(.param .u64 ns) { ret; }\n";
    CUcontext context;
    CUmodule module;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || DRIVER(cuInit)(0) || DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) ||
        DRIVER(cuCtxSetCurrent)(context) || DRIVER(cuModuleLoadData)(&module, ptx) ||
        DRIVER(cuModuleGetFunction)(&kernel, module, "work_kernel") ||
        DRIVER(cuModuleGetFunction)(&spin_kernel, module, "spin_kernel"))
        exit(1);
    launch_kernel = DRIVER(cuLaunchKernel);
}

static void change_pool(long block, long bytes)
{
    (bytes > 0 ? steptape_pool_allocate : steptape_pool_free)(0, (char *)&plan + block,
                                                              labs(bytes));
    live_bytes += bytes;
    peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
}

static void run_op(const char *name, long block, long bytes)
{
    steptape_op op = steptape_op_start(name, 0);
    change_pool(block, bytes);
    unsigned long long ns = plan.spin_us * 1000;
    if (plan.gpu && launch_kernel(ns ? spin_kernel : kernel, 1, 1, 1, 32, 1, 1, 0, NULL,
                                  ns ? (void *[]){&ns} : NULL, NULL) == CUDA_SUCCESS)
        kernels++;
    steptape_op_end(op);
}

static void take_step(long step)
{
    static const char *const names[] = {"matmul", "add", "relu", "softmax"};
    for (long i = 0; i < plan.ops; i++)
        run_op(names[i % 4], i + 2, BLOCK_BYTES);
    if (step == plan.hog_step || step == plan.odd_step) {
        long bytes = step == plan.hog_step ? HOG_BYTES : 1;
        run_op(step == plan.odd_step ? "rare" : "hog", 1, bytes);
        change_pool(1, -bytes);
    }
    for (long i = 0; i < plan.ops; i++)
        change_pool(i + 2, -BLOCK_BYTES);
    if (step == plan.slow_step)
        usleep(400000);
}

static void wait_until_due(const struct timespec *start, long steps)
{
    long nanoseconds = start->tv_nsec + steps * plan.step_us * 1000;
    struct timespec due = {start->tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (plan.step_us)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void meet_fate(void)
{
    steptape_op_start("doomed", 0);
    unsigned long long hour = 3600000000000;
    if (plan.gpu)
        launch_kernel(spin_kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&hour}, NULL);
    say("doomed");
    if (plan.fate == HANG_IN_SYNC)
        DRIVER(cuStreamSynchronize)(NULL);
    usleep(250000); /* all that a tape may lack */
    if (plan.fate == SEGFAULT)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that is the fate. */
        *(volatile char *)(uintptr_t)(plan.fate - SEGFAULT) = 0;
    if (plan.fate == ABORT)
        abort();
    if (plan.fate == QUICK_EXIT)
        _exit(7);
    raise((int)plan.fate);
}

static _Atomic bool is_training = true;

static void *work_beside(void *unused)
{
    while (is_training) {
        steptape_range_push("loading");
        steptape_op_end(steptape_op_start("decode", 0));
        steptape_range_pop();
        usleep(100);
    }
    return unused;
}

static void train(void)
{
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long step = 0, first_timed = 0; step < plan.steps; step++) {
        if (step == plan.pause_step || step == plan.later_pause_step) {
            say("paused");
            getchar();
            clock_gettime(CLOCK_MONOTONIC, &start);
            first_timed = step;
        }
        if (step == plan.select_from)
            steptape_select(true);
        if (step == plan.keep_step)
            steptape_keep(2);
        take_step(step);
        wait_until_due(&start, step + 1 - first_timed);
        steptape_step();
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    read_plan(argv + 1);
    if (plan.gpu)
        start_gpu();
    pthread_t workers[8];
    for (long i = 0; i < plan.workers; i++)
        pthread_create(&workers[i], NULL, work_beside, NULL);
    steptape_range_push("epoch");
    run_op("weights", 0, WEIGHT_BYTES);
    if (plan.select_from != NEVER)
        steptape_select(false);
    say("ready");
    train();
    if (plan.gpu)
        DRIVER(cuStreamSynchronize)(NULL);
    if (plan.fate) {
        if (plan.fate != HANG_IN_SYNC)
            usleep(250000); /* for CUPTI to deliver the kernels so far */
        meet_fate();
    }
    is_training = false;
    for (long i = 0; i < plan.workers; i++)
        pthread_join(workers[i], NULL);
    steptape_range_pop();
    printf("%ld %ld %ld\n", plan.steps, kernels, peak_bytes);
    return 0;
}
