#include "cli/views/findings.h"

#include "cli/views/ranks.h"
#include "cli/views/verdict.h"
#include "profile/analysis/memory.h"

#include <inttypes.h>

static const struct {
    const char *key, *title, *remedy;
} kinds[FINDING_KIND_COUNT] = {
    [CATEGORY_INPUT] = {"input_bound", "Input-bound",
                        "Load ahead in more workers (num_workers, prefetch_factor; prefetch() in "
                        "tf.data), or make each sample cheaper."},
    [CATEGORY_SYNC] = {"synchronisation", "Synchronisation in the loop",
                       "Keep values on the GPU and read them every few steps, so that the host "
                       "can run ahead."},
    [CATEGORY_LAUNCHES] = {"launch_bound", "Launch-bound tiny kernels",
                           "Use larger batches, fewer launches (torch.compile, fused optimizers) "
                           "or CUDA graphs."},
    [CATEGORY_HOST] = {"host_bound", "Slow host code",
                       "Make that code faster, run it less often, or move it to another thread."},
    [CATEGORY_PAGEABLE] = {"pageable_copies", "Pageable copies",
                           "Pin the host memory (pin_memory=True), and copy with "
                           "non_blocking=True, best on a stream of its own."},
    [CATEGORY_COPIES] = {"exposed_copies", "Exposed copies",
                         "Copy less, or on a stream of its own so that compute overlaps it."},
    [CATEGORY_COMMUNICATION] = {"exposed_communication", "Exposed communication",
                                "Overlap it with compute (bucket sizes, prefetching), send less "
                                "(16-bit gradients), or accumulate under no_sync()."},
    [CATEGORY_ALLOCATOR] =
        {"allocator_churn", "Allocator churn",
         "Do not call empty_cache() or pin new host memory in the loop; if sizes vary, try "
         "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [CATEGORY_COMPILATION] = {"recompilation", "Recompilation",
                              "TORCH_LOGS=recompiles says why. Pad to fixed shapes or mark them "
                              "dynamic, and pass changing numbers as tensors."},
    [CATEGORY_OTHER_STREAM] = {"gpus_take_turns", "GPUs take turns",
                               "Split each batch into micro-batches so that the GPUs overlap "
                               "(pipeline parallelism), or shard the model with FSDP."},
    [FINDING_STRAGGLER] =
        {"straggler", "Straggler",
         "Even out its work, or check its host and GPU; `steptape ranks` compares "
         "it with the others."},
    [FINDING_IMBALANCE] = {"imbalance", "Uneven work",
                           "Give each rank batches of equal cost, such as of equal length, and "
                           "pause for garbage collection or logging in the same step on all."},
    [FINDING_GROWTH] =
        {"growth", "Memory growth",
         "Something keeps these tensors, often a list of losses or outputs; detach() "
         "them or let them go."},
    [FINDING_HANG] = {"hang", "Hang",
                      "Every rank must make the same collective calls in the same order. `steptape "
                      "ranks` shows where the absent one is."},
    [FINDING_CRASH] =
        {"crash", "The job died",
         "`steptape summary` shows what was open at the end. SIGKILL often means that "
         "the host ran out of memory, and SIGTERM that a time limit was reached."},
    [FINDING_OUT_OF_MEMORY] = {"out_of_memory", "Out of memory",
                               "Use a smaller micro-batch with gradient accumulation, activation "
                               "checkpointing, or 16-bit weights. `steptape memory` shows who held "
                               "the memory."},
};

static struct label straggler_evidence(const struct ranks *ranks, const struct finding *finding)
{
    struct label how = ranks->is_pipeline
                           ? text_label("is the slowest stage of the pipeline")
                           : text_label("arrives last in %" PRId64 " of %" PRId64 " collectives",
                                        finding->steps, finding->of_steps);
    return text_label("%s %s%s%s%s%s.", rank_name(ranks, ranks->late).text, how.text,
                      !ranks->late_excess                ? ""
                      : finding->place.part < PART_COUNT ? ", and its GPU "
                                                         : ", and ",
                      ranks->late_excess ? activity_excess(ranks, &finding->place).text : "",
                      ranks->late_count > 1 ? "; about as late: " : "",
                      ranks->late_count > 1 ? ranks_also_late(ranks).text : "");
}

static const char *remedy_of(const struct findings *findings, const struct finding *finding)
{
    if (finding->kind == FINDING_CRASH &&
        !findings_rank(findings, finding->process)->process.signal)
        return "The job's own output has the error. `steptape summary` shows what was open at the "
               "end.";
    if (finding->kind == CATEGORY_LAUNCHES && finding->is_queued)
        return "The host keeps up, but the kernels are tiny. Use larger batches, or fuse them "
               "(torch.compile, fused optimizers).";
    if (finding->kind == CATEGORY_SYNC && finding->behind.part)
        return "Make that host code faster. Or keep values on the GPU and read them every few "
               "steps, so that it runs while the GPU computes.";
    if (finding->kind == FINDING_STRAGGLER && finding->place.part == ACTIVITY_EVALUATIONS)
        return "The others wait while it evaluates. Give each rank a share of the evaluation "
               "(DistributedSampler), or evaluate less often.";
    if (finding->kind == FINDING_STRAGGLER && finding->place.part == ACTIVITY_SAVES)
        return "The others wait while it saves. Save in the background "
               "(torch.distributed.checkpoint.async_save), or less often.";
    if (finding->kind != FINDING_OUT_OF_MEMORY)
        return kinds[finding->kind].remedy;
    if (finding->device == HOST_DEVICE)
        return "Keep less on the host, or give the job more memory. `steptape memory` shows who "
               "held it.";
    switch (finding->request.cause) {
    case CAUSE_FRAGMENTATION:
        return finding->request.is_tensorflow
                   ? "Free memory is in small pieces. Set TF_GPU_ALLOCATOR=cuda_malloc_async."
                   : "Free memory is in small pieces. Set "
                     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    case CAUSE_REQUEST_TOO_LARGE:
        return "That tensor alone is larger than the GPU. Check its shape, or compute it in "
               "chunks.";
    case CAUSE_OUTSIDE:
        return "The job had less than the whole GPU. Look for other processes on it with "
               "nvidia-smi, and for a memory fraction that the job sets.";
    default:
        return kinds[FINDING_OUT_OF_MEMORY].remedy;
    }
}

/* Such as ", in 2 of 20 steps". */
static struct label frequency_of(const struct findings *findings, const struct finding *finding)
{
    if (finding->of_steps == 1)
        return (struct label){""};
    struct label left_out = verdict_one_offs(&findings->judgements[finding->process]);
    return text_label(", in %" PRId64 " of %" PRId64 " steps%s%s", finding->steps,
                      finding->of_steps, *left_out.text ? ", apart from " : "", left_out.text);
}

static struct label loss_evidence(const struct findings *findings, const struct finding *finding)
{
    static const char *const doings[CATEGORY_COUNT] = {
        [CATEGORY_INPUT] = "is idle while the host fetches a batch",
        [CATEGORY_SYNC] = "has no work queued after the host has waited for it",
        [CATEGORY_HOST] = "is idle during long stretches of host work",
        [CATEGORY_PAGEABLE] = "computes nothing during copies from or to pageable memory",
        [CATEGORY_COPIES] = "computes nothing during copies",
        [CATEGORY_COMMUNICATION] = "computes nothing during collectives",
        [CATEGORY_ALLOCATOR] = "is idle while the driver allocates and frees memory",
        [CATEGORY_COMPILATION] = "is idle while torch.compile works",
        [CATEGORY_OTHER_STREAM] = "waits for about as long as the job's other GPUs compute",
    };
    struct label device = verdict_device(findings, finding->rank, finding->device);
    struct label often = frequency_of(findings, finding);
    bool is_always = finding->steps == finding->of_steps;
    int64_t mean_step_ns = findings->judgements[finding->process].mean.wall_ns;
    if (finding->kind == CATEGORY_SYNC && finding->behind.part)
        return text_label(
            "%s %s%s, mostly during slow host code %s; speeding that up would save as much.",
            device.text, doings[finding->kind], often.text,
            activity_place(&findings->ranks, &finding->behind).text);
    if (finding->kind == CATEGORY_LAUNCHES)
        return text_label("%s is idle in short gaps between %" PRId64
                          " kernels and copies, which last %s on average%s.",
                          device.text, finding->kernels, text_time(finding->kernel_ns).text,
                          is_always ? "" : often.text);
    if (finding->kind == CATEGORY_INPUT && finding->host_input_ns && is_always)
        return text_label(
            "Fetching batches takes %s of the wall time, and %s of the time that %s is idle.",
            text_percent(finding->host_input_ns, mean_step_ns).text,
            text_percent(finding->ns, finding->idle_ns).text, device.text);
    return text_label("%s %s%s.", device.text, doings[finding->kind], often.text);
}

static struct label evidence_of(const struct findings *findings, const struct finding *finding)
{
    switch (finding->kind) {
    case FINDING_STRAGGLER:
        return straggler_evidence(&findings->ranks, finding);
    case FINDING_IMBALANCE:
        return text_label("Ranks wait in collectives for each other, by turns.");
    case FINDING_GROWTH:
        return text_label("%s holds %s more with each step, over %" PRId64 " steps.",
                          verdict_device(findings, finding->rank, finding->device).text,
                          text_bytes(finding->place.ns).text, finding->steps);
    case FINDING_HANG:
        return ranks_hang_sentence(&findings->ranks, findings->ranks.hangs);
    case FINDING_CRASH:
        return verdict_death(findings, finding);
    case FINDING_OUT_OF_MEMORY:
        return text_label("%s A request for %s failed while tensors held %s.",
                          verdict_death(findings, finding).text,
                          text_bytes(finding->request.bytes).text,
                          text_bytes(finding->request.allocated).text);
    default:
        return loss_evidence(findings, finding);
    }
}

static struct label place_of(const struct findings *findings, const struct finding *finding)
{
    struct label place = activity_place(&findings->ranks, &finding->place);
    if (!*place.text || finding->kind == FINDING_STRAGGLER)
        return (struct label){""};
    if (finding->places == 1 || finding->kind == FINDING_GROWTH ||
        finding->place.ns > finding->saving)
        return place;
    return text_label("%s %s; the largest of %" PRId64 " places", text_time(finding->place.ns).text,
                      place.text, finding->places);
}

static struct label headline_of(const struct findings *findings, const struct finding *finding)
{
    if (finding->saving == NONE)
        return text_label("%s", kinds[finding->kind].title);
    bool is_memory = finding->kind == FINDING_GROWTH;
    return text_label("%s: could save up to %s, %s of %s", kinds[finding->kind].title,
                      (is_memory ? text_bytes : text_time)(finding->saving).text,
                      text_percent(finding->saving, finding->whole).text,
                      is_memory                                      ? "the peak"
                      : findings->judgements[finding->process].steps ? "a step"
                                                                     : "the recording");
}

struct finding_row {
    struct finding finding;
    int64_t saving_ns, of_ns, saving_bytes, of_bytes, steps, of_steps;
    const char *kind, *title, *headline, *evidence, *place, *node, *source, *call, *remedy;
    struct label texts[3];
};

static const struct column columns[] = {
    {"kind", NULL, UNIT_TEXT, MEMBER(finding_row, kind)},
    {"title", NULL, UNIT_TEXT, MEMBER(finding_row, title), .data = ONLY_IN_JSON},
    {"headline", NULL, UNIT_TEXT, MEMBER(finding_row, headline), .data = ONLY_IN_JSON},
    {"device", NULL, UNIT_GPU, MEMBER(finding_row, finding.device)},
    {"rank", NULL, UNIT_COUNT, MEMBER(finding_row, finding.rank)},
    {"saving_ns", NULL, UNIT_TIME, MEMBER(finding_row, saving_ns)},
    {"of_ns", NULL, UNIT_TIME, MEMBER(finding_row, of_ns)},
    {"saving_bytes", NULL, UNIT_BYTES, MEMBER(finding_row, saving_bytes)},
    {"of_bytes", NULL, UNIT_BYTES, MEMBER(finding_row, of_bytes)},
    {"share", NULL, SHARE(finding_row, finding.saving, finding.whole), .data = ONLY_IN_JSON},
    {"evidence", NULL, UNIT_TEXT, MEMBER(finding_row, evidence)},
    {"place", NULL, UNIT_TEXT, MEMBER(finding_row, place), .data = ONLY_IN_JSON},
    {"node", NULL, UNIT_TEXT, MEMBER(finding_row, node)},
    {"source", NULL, UNIT_TEXT, MEMBER(finding_row, source)},
    {"cuda_call", NULL, UNIT_TEXT, MEMBER(finding_row, call)},
    {"remedy", NULL, UNIT_TEXT, MEMBER(finding_row, remedy)},
    {"in_steps", NULL, UNIT_COUNT, MEMBER(finding_row, steps)},
    {"of_steps", NULL, UNIT_COUNT, MEMBER(finding_row, of_steps)},
    {0},
};

static void fill_row(struct finding_row *row, const struct findings *findings,
                     const struct finding *finding)
{
    const struct ranks *ranks = &findings->ranks;
    bool is_memory = finding->kind == FINDING_GROWTH;
    bool counts_steps = finding->steps && finding->kind < FINDING_STRAGGLER;
    *row = (struct finding_row){
        *finding,
        .saving_ns = is_memory ? NONE : finding->saving,
        .of_ns = is_memory ? NONE : finding->whole,
        .saving_bytes = is_memory ? finding->saving : NONE,
        .of_bytes = is_memory ? finding->whole : NONE,
        .steps = counts_steps ? finding->steps : NONE,
        .of_steps = counts_steps ? finding->of_steps : NONE,
        .kind = kinds[finding->kind].key,
        .title = kinds[finding->kind].title,
        .headline = row->texts[0].text,
        .evidence = row->texts[1].text,
        .place = row->texts[2].text,
        .node = ranks_text(ranks, finding->place.node),
        .source = ranks_text(ranks, finding->place.source),
        .call = ranks_text(ranks, finding->place.call),
        .remedy = remedy_of(findings, finding),
        .texts = {headline_of(findings, finding), evidence_of(findings, finding),
                  place_of(findings, finding)},
    };
}

void findings_print_notes(FILE *out, const struct findings *findings)
{
    if (findings_find(findings, FINDING_OUT_OF_MEMORY))
        return;
    const struct judgement *speaker = findings->speaker;
    if (!findings_judge_time(findings))
        text_line(out, "Time was not judged, because %s.", verdict_lack(findings));
    else if (!arrlen(findings->all))
        text_line(
            out,
            "Nothing to advise%s: no known cause keeps costing %d%% of the time, and memory does "
            "not grow.",
            findings->between_steps ? " on the steps themselves" : "", LEAST_SAVING_PERCENT);
    if (!findings_judge_time(findings))
        return;
    const struct usual_step *usual = &speaker->usual;
    struct label place = activity_place(&findings->ranks, &speaker->stall_place);
    if (usual->warm_up_ns)
        text_line(out, "Warming up after step 0 lost about %s; that is no finding.",
                  text_time(usual->warm_up_ns).text);
    if (usual->stall_ns)
        text_line(out, "%s about %s%s%s; one stall is no finding.",
                  speaker->steps ? "A single step lost" : "Start-up or a stall took",
                  text_time(usual->stall_ns).text, *place.text ? " " : "", place.text);
    struct phase_time pauses = findings_subject(findings)->loop.phases[PHASE_PAUSES];
    if (pauses.count)
        text_line(
            out,
            "The job paused for %s; that is left out of its steps. `steptape summary` says where.",
            text_time(pauses.ns).text);
    if (findings->unexplained_ns)
        text_line(out,
                  "For %s of the time the GPU is idle for no known cause, or waits on a stream.",
                  text_percent(findings->unexplained_ns, usual->wall_ns).text);
}

void findings_print(FILE *out, const struct findings *findings)
{
    verdict_print(out, findings);
    struct finding_row row;
    array_for_each (finding, findings->all) {
        fill_row(&row, findings, finding);
        fputc('\n', out);
        text_styled_line(out, STYLE_STRONG, "%td. %s", finding - findings->all + 1, row.headline);
        text_item(out, STYLE_PLAIN, "   Evidence: ", "%s", row.evidence);
        if (*row.place)
            text_item(out, STYLE_PLAIN, "   Place:    ", "%s", row.place);
        text_item(out, STYLE_GOOD, "   Remedy:   ", "%s", row.remedy);
    }
    if (findings->speaker->verdict < VERDICT_FEW_STEPS || arrlen(findings->all))
        findings_print_notes(out, findings);
}

static const struct column idle_gpu_columns[] = {
    {"rank", NULL, UNIT_COUNT, MEMBER(finding, rank)},
    {"device", NULL, UNIT_GPU, MEMBER(finding, device)},
    {"ns_per_step", NULL, UNIT_TIME, MEMBER(finding, ns)},
    {"share", NULL, SHARE(finding, ns, whole)},
    {0},
};

static const struct column between_steps_columns[] = {
    {"rank", NULL, UNIT_COUNT, MEMBER(between_steps, rank)},
    {"count", NULL, UNIT_COUNT, MEMBER(between_steps, count)},
    {"mean_ns", NULL, UNIT_TIME, MEMBER(between_steps, mean_ns)},
    {"share", NULL, SHARE(between_steps, ns, loop_ns)},
    {0},
};

void findings_add_json(cJSON *document, const struct findings *findings)
{
    verdict_add_json(document, findings);
    cJSON *list = cJSON_AddArrayToObject(document, "findings");
    struct finding_row row;
    array_for_each (finding, findings->all) {
        fill_row(&row, findings, finding);
        columns_json(json_append_object(list), columns, &row);
    }
    list = cJSON_AddArrayToObject(document, "idle_gpus");
    array_for_each (idle, findings->idle_gpus) {
        cJSON *item = columns_json(json_append_object(list), idle_gpu_columns, idle);
        cJSON_AddStringToObject(item, "category", category_words[idle->kind].key);
        cJSON_AddStringToObject(item, "note", verdict_idle_gpu(findings, idle).text);
    }
    list = cJSON_AddArrayToObject(document, "between_steps");
    array_for_each (between, findings->between_steps) {
        cJSON *item = columns_json(json_append_object(list), between_steps_columns, between);
        cJSON_AddStringToObject(item, "kind",
                                between->phase == PHASE_SAVES ? "save" : "evaluation");
        cJSON_AddStringToObject(item, "note", verdict_between_steps(findings, between).text);
    }
    bool is_judged = findings_judge_time(findings);
    json_add_integer(document, "single_stall_ns",
                     is_judged ? findings->speaker->usual.stall_ns : 0);
    json_add_integer(document, "warm_up_ns", is_judged ? findings->speaker->usual.warm_up_ns : 0);
    json_add_integer(document, "unexplained_ns", findings->unexplained_ns);
    cJSON_AddBoolToObject(document, "time_judged", is_judged);
}

void findings_print_csv(FILE *out, const struct findings *findings)
{
    struct csv csv = {.out = out};
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    struct finding_row row;
    array_for_each (finding, findings->all) {
        fill_row(&row, findings, finding);
        columns_csv(&csv, columns, &row);
        csv_end_row(&csv);
    }
    verdict_print_notes(stderr, findings);
    findings_print_notes(stderr, findings);
}
