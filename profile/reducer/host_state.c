/* What is open on the host: for reports of a job that was cut short, and for checkpoints. */
#include "profile/reducer/host.h"

struct unended host_describe(const struct host *host, int64_t run)
{
    const struct run *found = detail_run(&slices_current(host->slices)->detail, run);
    return (struct unended){.node = found->node, .source = found->source};
}

void host_list_open(struct host *host)
{
    struct profile *profile = host->nodes->profile;
    array_for_each (thread, host->threads) {
        array_for_each (span, (*thread)->open) {
            struct unended row = host_describe(host, span->run);
            row.thread = (*thread)->id;
            row.name = span->name;
            row.start = span->began;
            arrput(profile->open_spans, row);
        }
        /* Once CUPTI is off, the end of a call cannot be seen. */
        if ((*thread)->open_call != NONE && !profile_kernels_off_from(profile))
            arrput(profile->open_spans, (*thread)->call);
    }
}

void host_save(const struct host *host, struct state_row **rows)
{
    state_put_map(rows, STATE_MODULE, &host->contexts.module_paths);
    state_put_map(rows, STATE_GROUP_SEQUENCE, &host->sequences_by_group);
    array_for_each (thread, host->busy) {
        array_for_each (span, (*thread)->open) {
            struct saved_span saved = {(*thread)->id, span->id,      span->name,      span->kind,
                                       span->began,   span->op_type, span->is_waiting};
            state_put(rows, STATE_OPEN_SPAN, saved);
        }
    }
}

void host_restore(struct host *host, const struct state_row *row, int64_t time)
{
    state_get_map(row, STATE_MODULE, &host->contexts.module_paths);
    state_get_map(row, STATE_GROUP_SEQUENCE, &host->sequences_by_group);
    struct saved_span saved;
    if (!state_get(row, STATE_OPEN_SPAN, &saved) || saved.kind == TAPE_SPAN_STEP)
        return;
    struct tape_record begin = saved_span_record(&saved, time);
    host_begin(host, &begin);
    struct open_span *span = &arrlast(host_thread(host, begin.thread)->open);
    span->began = saved.began;
    if (saved.is_waiting)
        host_phase(host, &(struct tape_record){TAPE_SPAN_PHASE, begin.thread, time,
                                               .span_phase = {saved.id, TAPE_RETURNED}});
    slices_current(host->slices)->detail.runs[span->run].is_continued = true;
}
