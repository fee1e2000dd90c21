#include "tests/unit/random_job.h"

#include "profile/reduce/reducer.h"
#include "tests/unit/pick.h"

enum {
    MOST_OPS = 16,
    DEEPEST = 3,
    STREAMS = 2
};

struct job {
    struct script script;
    uint64_t seed;
    int64_t idle_from[JOB_DEVICES][STREAMS];
    struct block {
        int64_t id, bytes;
    } * live;
};

static const char *one_of(struct job *job, const char *const *names, int64_t count)
{
    return names[pick(&job->seed, count)];
}

/* The host may run ahead, so work can overlap other streams' and outlast its step. */
static void add_work(struct job *job, int64_t call, enum tape_work_kind kind)
{
    static const char *const kernels[] = {"gemm", "softmax", "ncclDevKernel_AllReduce"};
    int64_t device = pick(&job->seed, JOB_DEVICES), stream = pick(&job->seed, STREAMS);
    int64_t *idle_from = &job->idle_from[device][stream];
    int64_t start = MAX(*idle_from, job->script.now) + pick(&job->seed, 9000);
    int64_t duration = pick(&job->seed, pick(&job->seed, 8) ? 9000 : 200000);
    *idle_from = start + duration;
    script_kernel(&job->script, call,
                  kind == TAPE_KERNEL ? one_of(job, kernels, COUNT_OF(kernels)) : "Memcpy", start,
                  duration);
    struct tape_work *work = &arrlast(job->script.records).work;
    work->kind = kind;
    work->device = device;
    work->stream = stream;
    work->bytes = kind == TAPE_COPY ? pick(&job->seed, 999) : 0;
}

static void change_memory(struct job *job)
{
    if (arrlen(job->live) && pick(&job->seed, 2)) {
        int64_t index = pick(&job->seed, arrlen(job->live));
        script_free(&job->script, job->live[index].id, job->live[index].bytes);
        arrdelswap(job->live, index);
    } else {
        int64_t bytes = 1 + pick(&job->seed, 999);
        struct block block = {script_allocate(&job->script, bytes), bytes};
        arrput(job->live, block);
    }
}

static void add_call(struct job *job)
{
    static const enum tape_call_kind calls[] = {TAPE_CALL_LAUNCH, TAPE_CALL_LAUNCH,
                                                TAPE_CALL_LAUNCH, TAPE_CALL_COPY,
                                                TAPE_CALL_MEMSET, TAPE_CALL_SYNC};
    enum tape_call_kind kind = calls[pick(&job->seed, COUNT_OF(calls))];
    int64_t call = script_call(&job->script, kind);
    if (kind == TAPE_CALL_LAUNCH || kind == TAPE_CALL_MEMSET)
        add_work(job, call, kind == TAPE_CALL_LAUNCH ? TAPE_KERNEL : TAPE_MEMSET);
    for (int64_t parts = kind == TAPE_CALL_COPY ? 1 + pick(&job->seed, 3) : 0; parts; parts--)
        add_work(job, call, TAPE_COPY);
}

static void add_op(struct job *job)
{
    static const char *const ops[] = {"aten::mm", "aten::relu", "aten::copy_", "aten::item"};
    static const char *const labels[] = {"encoder", "head"};
    int64_t spans[DEEPEST], depth = 1 + pick(&job->seed, DEEPEST);
    for (int64_t i = 0; i < depth; i++) {
        if (i < depth - 1 && pick(&job->seed, 2))
            spans[i] =
                script_begin(&job->script, TAPE_SPAN_LABEL, one_of(job, labels, COUNT_OF(labels)));
        else if (pick(&job->seed, 8))
            spans[i] = script_begin(&job->script, TAPE_SPAN_OP, one_of(job, ops, COUNT_OF(ops)));
        else
            spans[i] = script_begin(&job->script, TAPE_SPAN_COLLECTIVE, "c10d::allreduce_");
        change_memory(job);
    }
    for (int64_t calls = pick(&job->seed, 3); calls; calls--)
        add_call(job);
    while (depth) {
        job->script.now += pick(&job->seed, 20) * TICK;
        script_end(&job->script, spans[--depth]);
    }
}

struct script random_job(uint64_t seed)
{
    struct job job = {.script = script_new(), .seed = seed};
    for (int step = 0; step < JOB_STEPS; step++) {
        for (int64_t ops = 2 + pick(&job.seed, MOST_OPS); ops; ops--) {
            job.script.thread = 1 + pick(&job.seed, JOB_THREADS);
            add_op(&job);
        }
        job.script.thread = MAIN_THREAD;
        script_span(&job.script, TAPE_SPAN_LABEL, "Optimizer.step#SGD.step");
        job.script.now += step % 2 ? REDUCER_HORIZON_NS / 3 : 0;
    }
    job.script.now += REDUCER_HORIZON_NS;
    script_span(&job.script, TAPE_SPAN_OP, "aten::item");
    arrfree(job.live);
    return job.script;
}
