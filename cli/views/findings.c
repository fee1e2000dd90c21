#include "cli/views/findings.h"

#include "cli/format/columns.h"
#include "cli/views/device_fault.h"
#include "cli/views/memory_remedies.h"
#include "cli/views/patterns.h"
#include "profile/analysis/findings/phrases.h"

enum {
    SHOWN_IDLE_GPUS = 3
};

struct finding_row {
    struct finding finding;
    int64_t saving_ns, of_ns, saving_bytes, of_bytes, steps, of_steps, pid;
    const char *kind, *title, *node, *source, *call;
    struct description text;
};

static const struct column columns[] = {
    {"kind", NULL, UNIT_TEXT, MEMBER(finding_row, kind)},
    {"title", NULL, UNIT_TEXT, MEMBER(finding_row, title), .data = ONLY_IN_JSON},
    {"headline", NULL, UNIT_TEXT, MEMBER(finding_row, text.headline), .data = ONLY_IN_JSON},
    {"device", NULL, UNIT_GPU, MEMBER(finding_row, finding.device)},
    {"rank", NULL, UNIT_COUNT, MEMBER(finding_row, finding.rank)},
    {"pid", NULL, UNIT_COUNT, MEMBER(finding_row, pid), .data = ONLY_IN_JSON},
    {"saving_ns", NULL, UNIT_TIME, MEMBER(finding_row, saving_ns)},
    {"of_ns", NULL, UNIT_TIME, MEMBER(finding_row, of_ns)},
    {"saving_bytes", NULL, UNIT_BYTES, MEMBER(finding_row, saving_bytes)},
    {"of_bytes", NULL, UNIT_BYTES, MEMBER(finding_row, of_bytes)},
    {"share", NULL, SHARE(finding_row, finding.saving, finding.whole), .data = ONLY_IN_JSON},
    {"evidence", NULL, UNIT_TEXT, MEMBER(finding_row, text.evidence)},
    {"place", NULL, UNIT_TEXT, MEMBER(finding_row, text.place), .data = ONLY_IN_JSON},
    {"node", NULL, UNIT_TEXT, MEMBER(finding_row, node)},
    {"source", NULL, UNIT_SOURCE, MEMBER(finding_row, source)},
    {"cuda_call", NULL, UNIT_TEXT, MEMBER(finding_row, call)},
    {"remedy", NULL, UNIT_TEXT, MEMBER(finding_row, text.remedy)},
    {"in_steps", NULL, UNIT_COUNT, MEMBER(finding_row, steps)},
    {"of_steps", NULL, UNIT_COUNT, MEMBER(finding_row, of_steps)},
    {"pattern", NULL, UNIT_TEXT, MEMBER(finding_row, text.pattern), .data = ONLY_IN_JSON},
    {0},
};

static struct finding_row row_of(const struct findings *findings, const struct finding *finding)
{
    const struct ranks *ranks = &findings->ranks;
    bool is_memory = finding->kind->saves_memory;
    return (struct finding_row){
        *finding,
        .saving_ns = is_memory ? NONE : finding->saving,
        .of_ns = is_memory ? NONE : finding->whole,
        .saving_bytes = is_memory ? finding->saving : NONE,
        .of_bytes = is_memory ? finding->whole : NONE,
        .steps = finding->steps ? finding->steps : NONE,
        .of_steps = finding->steps ? finding->of_steps : NONE,
        .pid = findings_rank(findings, finding->process)->process.pid,
        .kind = finding->kind->key,
        .title = finding->kind->title,
        .node = ranks_text(ranks, finding->place.node),
        .source = ranks_text(ranks, finding->place.source),
        .call = ranks_text(ranks, finding->place.call),
        .text = findings_describe(findings, finding),
    };
}

void verdict_add_json(cJSON *object, const struct findings *findings)
{
    cJSON_AddStringToObject(object, "verdict", verdict_text(findings).text);
    json_add_text(object, "bound", verdict_bound(findings));
}

void verdict_print_notes(FILE *out, const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    if (findings_ran_out_of_memory(findings))
        return;
    /* A late rank is told here unless the verdict has told it. */
    if (ranks->late && (ranks->hangs || !findings_have(findings, PRIORITY_LATE_RANK)))
        text_line(out, "%s", ranks_late_sentence(ranks).text);
    if (ranks->late_start.rank)
        text_line(out, "%s", ranks_late_start_sentence(ranks).text);
    array_for_each (between, findings->between_steps)
        text_line(out, "%s", between->sentence.text);
    for (int64_t i = 0; i < MIN(arrlen(findings->idle_gpus), SHOWN_IDLE_GPUS); i++)
        text_line(out, "%s", findings->idle_gpus[i].sentence.text);
    if (arrlen(findings->idle_gpus) > SHOWN_IDLE_GPUS)
        text_line(out, "(%td more such GPUs; `steptape advise --json` lists them)",
                  arrlen(findings->idle_gpus) - SHOWN_IDLE_GPUS);
}

void verdict_print(FILE *out, const struct findings *findings)
{
    bool is_bad = findings_died_or_hung(findings);
    text_styled_line(out, is_bad ? STYLE_BAD : STYLE_STRONG, "%s", verdict_text(findings).text);
    verdict_print_notes(out, findings);
}

static void print_latent(FILE *out, const struct findings *findings)
{
    struct label list = {""};
    array_for_each (finding, findings->latent)
        list = text_label("%s%s%s (about %s)", list.text, *list.text ? ", " : "",
                          findings_describe(findings, finding).action.text,
                          text_time(finding->saving).text);
    if (*list.text)
        text_line(out,
                  "These would save GPU time, but would not shorten a step until the job is "
                  "GPU-bound: %s.",
                  list.text);
}

void findings_print_notes(FILE *out, const struct findings *findings)
{
    if (findings_ran_out_of_memory(findings))
        return;
    const struct timing *timing = findings->representative;
    if (timing->lack) {
        text_line(out, "Time was not judged, because %s.", timing_lack(timing));
        return;
    }
    if (!arrlen(findings->all))
        text_line(
            out,
            "Nothing to advise%s: no known cause regularly costs %d%% of the time, and memory "
            "does not grow.",
            findings->between_steps ? " on the steps themselves" : "", LEAST_SAVING_PERCENT);
    patterns_print_notes(out, findings);
    print_latent(out, findings);
    const struct usual_step *usual = &timing->usual;
    struct label place = timed_place_text(&findings->ranks, &timing->stall_place);
    if (usual->warm_up_ns)
        text_line(
            out,
            "Warming up after step 0 lost about %s. That happens once, so it is not a finding.",
            text_time(usual->warm_up_ns).text);
    if (usual->stall_ns)
        text_line(out, "%s about %s%s%s. That happened once, so it is not a finding.",
                  timing->steps ? "A single step lost" : "Start-up or a stall took",
                  text_time(usual->stall_ns).text, *place.text ? " " : "", place.text);
    struct phase_time pauses = findings_subject(findings)->loop.phases[PHASE_PAUSES];
    struct label pause = timed_place_text(&findings->ranks, &timing->pause_place);
    if (pauses.count && *pause.text)
        text_line(out, "The job paused for %s; that is left out of its steps. %s was %s.",
                  text_time(pauses.ns).text, pauses.count > 1 ? "The longest pause" : "It",
                  pause.text);
    else if (pauses.count)
        text_line(
            out,
            "The job paused for %s; that is left out of its steps. `steptape summary` says where.",
            text_time(pauses.ns).text);
    if (findings->unexplained_ns)
        text_line(out,
                  "For %s of the time the GPU is idle for no known cause, or waits on a stream.",
                  text_percent(findings->unexplained_ns, usual->wall_ns).text);
}

/* The remedy of a finding that has a ranked list ends with the top of that list. */
struct label finding_remedy_before_list(const struct description *text)
{
    const char *remedy = text->remedy.text;
    bool has_list = text->remedies && text->remedies->count;
    const char *end = has_list ? strstr(remedy, text->remedies->all->action.text) : NULL;
    return end ? text_label("%.*s", (int)MAX(end - remedy - 1, 0), remedy) : text->remedy;
}

static void print_remedy(FILE *out, const struct description *text)
{
    struct label remedy = finding_remedy_before_list(text);
    if (*remedy.text)
        text_item(out, STYLE_GOOD, "   Remedy:   ", "%s", remedy.text);
    if (text->remedies)
        remedies_print(out, *remedy.text ? "             " : "   Remedy:   ", text->remedies);
}

void findings_print(FILE *out, const struct findings *findings)
{
    verdict_print(out, findings);
    array_for_each (finding, findings->all) {
        struct description text = findings_describe(findings, finding);
        fputc('\n', out);
        text_styled_line(out, STYLE_STRONG, "%td. %s", finding - findings->all + 1,
                         text.headline.text);
        text_item(out, STYLE_PLAIN, "   Evidence: ", "%s", text.evidence.text);
        if (*text.place.text)
            text_item(out, STYLE_PLAIN, "   Place:    ", "%s", text.place.text);
        const char *source = ranks_text(&findings->ranks, finding->place.source);
        if (stack_parse(source).count > 2)
            text_item(out, STYLE_PLAIN, "   Stack:    ", "%s", stack_whole_text(source).text);
        device_fault_print_finding(out, findings, finding);
        print_remedy(out, &text);
    }
    if (findings->verdict != VERDICT_NONE || arrlen(findings->all))
        findings_print_notes(out, findings);
}

static const struct column idle_gpu_columns[] = {
    {"rank", NULL, UNIT_COUNT, MEMBER(note, rank)},
    {"device", NULL, UNIT_GPU, MEMBER(note, device)},
    {"ns_per_step", NULL, UNIT_TIME, MEMBER(note, ns)},
    {"share", NULL, SHARE(note, ns, whole_ns)},
    {"category", NULL, UNIT_TEXT, MEMBER(note, key)},
    {"note", NULL, UNIT_TEXT, MEMBER(note, sentence)},
    {0},
};

static const struct column between_steps_columns[] = {
    {"rank", NULL, UNIT_COUNT, MEMBER(note, rank)},
    {"count", NULL, UNIT_COUNT, MEMBER(note, count)},
    {"mean_ns", NULL, UNIT_TIME, MEMBER(note, mean_ns)},
    {"share", NULL, SHARE(note, ns, whole_ns)},
    {"kind", NULL, UNIT_TEXT, MEMBER(note, key)},
    {"note", NULL, UNIT_TEXT, MEMBER(note, sentence)},
    {0},
};

static void add_list(cJSON *list, const struct findings *findings, const struct finding *all)
{
    array_for_each (finding, all) {
        struct finding_row row = row_of(findings, finding);
        if (finding->is_latent)
            row.saving_ns = row.finding.saving = NONE;
        cJSON *item = columns_json(json_append_object(list), columns, &row);
        const struct finding_figure *figures = row.text.figures;
        for (size_t i = 0; i < COUNT_OF(row.text.figures) && figures[i].key; i++)
            json_add_if_known(item, figures[i].key, figures[i].value);
        device_fault_add_finding_json(item, findings, finding);
        if (row.text.remedies)
            remedies_add_json(item, row.text.remedies);
    }
}

void findings_add_json(cJSON *document, const struct findings *findings)
{
    verdict_add_json(document, findings);
    add_list(cJSON_AddArrayToObject(document, "findings"), findings, findings->all);
    add_list(cJSON_AddArrayToObject(document, "once_gpu_bound"), findings, findings->latent);
    columns_json_list(document, "idle_gpus", idle_gpu_columns, ALL_ROWS(findings->idle_gpus));
    columns_json_list(document, "between_steps", between_steps_columns,
                      ALL_ROWS(findings->between_steps));
    patterns_add_json(document, findings);
    const struct usual_step *usual = &findings->representative->usual;
    bool is_judged = findings->verdict != VERDICT_NONE;
    json_add_integer(document, "single_stall_ns", is_judged ? usual->stall_ns : 0);
    json_add_integer(document, "warm_up_ns", is_judged ? usual->warm_up_ns : 0);
    json_add_integer(document, "unexplained_ns", findings->unexplained_ns);
    cJSON_AddBoolToObject(document, "time_judged", is_judged);
}

void findings_print_csv(FILE *out, const struct findings *findings)
{
    struct csv csv = {.out = out};
    columns_csv_heading(&csv, "", columns);
    csv_end_row(&csv);
    array_for_each (finding, findings->all) {
        struct finding_row row = row_of(findings, finding);
        columns_csv(&csv, columns, &row);
        csv_end_row(&csv);
    }
    verdict_print_notes(stderr, findings);
    findings_print_notes(stderr, findings);
}
