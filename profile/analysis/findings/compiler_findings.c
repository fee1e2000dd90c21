#include "profile/analysis/findings/compiler_findings.h"

#include "profile/analysis/findings/claims.h"
#include "profile/model/clue_table.h"
#include "profile/model/stacks.h"

#include <inttypes.h>

enum {
    SHOWN_REASONS = 3,
    /* One failure is usual: Dynamo then makes the size that changed dynamic. */
    FEWEST_FAILURES_FOR_A_NOTE = 2,
    /* Fewer would not grow with the run, and rank after any loss that does. */
    FEWEST_RECURRING_COMPILATIONS = 3,
};

/* Dynamo can list one break twice, in different words. The longest says most. */
static bool is_reason(const struct profile *profile, const struct clue *clue)
{
    if (clue->kind != CLUE_GRAPH_BREAK)
        return clue->kind == CLUE_GUARD_FAILURE || clue->kind == CLUE_RECOMPILATION;
    size_t length = strlen(profile_text(profile, clue->text));
    return !array_find(other, profile->clues,
                       other->kind == clue->kind && other->source == clue->source &&
                           strlen(profile_text(profile, other->text)) + (other < clue) > length);
}

/* Ties stay in Dynamo's order. */
static int most_frequent_first(const void *a, const void *b)
{
    const struct clue *x = *(const struct clue *const *)a, *y = *(const struct clue *const *)b;
    return ORDER(y->count, x->count) ?: ORDER(x, y);
}

void compiler_reasons_add(struct findings *findings, const struct profile *profile)
{
    const struct clue **clues = NULL;
    array_for_each (clue, profile->clues) {
        if (is_reason(profile, clue))
            arrput(clues, clue);
    }
    array_sort(clues, most_frequent_first);
    struct strings *strings = &findings->ranks.strings;
    array_for_each (clue, clues) {
        struct compiler_reason reason = {
            arrlast(findings->ranks.all).serial, (*clue)->kind,
            strings_add_text(strings, profile_text(profile, (*clue)->source)),
            strings_add_text(strings, profile_text(profile, (*clue)->text)), (*clue)->count};
        arrput(findings->compiler_reasons, reason);
    }
    arrfree(clues);
}

static const struct compiler_reason *first_reason(const struct findings *findings, int64_t process,
                                                  enum clue_kind kind)
{
    return array_find(reason, findings->compiler_reasons,
                      reason->process == process && reason->kind == kind);
}

static const char *remedy_of(const struct findings *findings, const struct compiler_reason *reason)
{
    return compiler_remedy_for(reason->kind, ranks_text(&findings->ranks, reason->text));
}

static struct label reason_text(const struct ranks *ranks, const struct compiler_reason *reason)
{
    struct stack stack = stack_parse(ranks_text(ranks, reason->source));
    struct label place =
        stack.count ? stack_frame_text(stack.frames) : text_label("an unknown place");
    if (reason->kind == CLUE_GRAPH_BREAK)
        return text_label("%s (%s)", place.text, ranks_text(ranks, reason->text));
    if (reason->kind == CLUE_RECOMPILATION)
        return text_label("%s, %" PRId64 " time%s at %s", ranks_text(ranks, reason->text),
                          reason->count, reason->count == 1 ? "" : "s", place.text);
    return text_label("\"%s\" for %s, %" PRId64 " time%s", ranks_text(ranks, reason->text),
                      place.text, reason->count, reason->count == 1 ? "" : "s");
}

/* Lists a process's reasons of one kind in a sentence, which is empty if it has none. */
static struct label compiler_reasons_text(const struct findings *findings, int64_t process,
                                          enum clue_kind kind)
{
    struct label list = {""};
    int64_t count = 0;
    array_for_each (reason, findings->compiler_reasons) {
        if (reason->process == process && reason->kind == kind && count++ < SHOWN_REASONS)
            list = text_label("%s%s%s", list.text, count > 1 ? "; " : "",
                              reason_text(&findings->ranks, reason).text);
    }
    if (!count)
        return list;
    if (count > SHOWN_REASONS)
        list = text_label("%s; and %" PRId64 " more, which `steptape advise --json` lists",
                          list.text, count - SHOWN_REASONS);
    return text_label(kind == CLUE_GRAPH_BREAK ? "torch.compile has graph breaks at %s."
                      : kind == CLUE_RECOMPILATION
                          ? "JAX recompiled %s."
                          : "torch.compile recompiled because these guards failed: %s.",
                      list.text);
}

struct label compiler_reasons_note(const struct findings *findings, enum clue_kind kind)
{
    int64_t process = findings_subject(findings)->serial;
    const struct compiler_reason *first = first_reason(findings, process, kind);
    bool is_told =
        array_find(finding, findings->all,
                   kind == CLUE_GRAPH_BREAK ? finding->kind == compiler_findings
                                            : strcmp(finding->kind->key, "recompilation") == 0);
    if (!first || is_told ||
        (kind == CLUE_GUARD_FAILURE && first->count < FEWEST_FAILURES_FOR_A_NOTE))
        return (struct label){""};
    return text_label("%s %s", compiler_reasons_text(findings, process, kind).text,
                      remedy_of(findings, first));
}

void refine_recompilation(struct description *text)
{
    int64_t process = text->finding->process;
    const struct compiler_reason *first =
        first_reason(text->findings, process, CLUE_GUARD_FAILURE)
            ?: first_reason(text->findings, process, CLUE_RECOMPILATION);
    if (!first)
        return;
    text->pattern = first->kind == CLUE_GUARD_FAILURE ? "guard_failure" : NULL;
    text->evidence = text_label("%s %s", text->evidence.text,
                                compiler_reasons_text(text->findings, process, first->kind).text);
    text->remedy = text_label("%s", remedy_of(text->findings, first));
}

/* One compilation is left out of the usual step, but can take longer than many steps together. */
static void detect_rare_recompilation(const struct detection *detection)
{
    const struct usual_step *usual = &detection->timing->usual;
    const struct clue *costliest = NULL;
    int64_t ns = 0, count = 0;
    array_for_each (clue, detection->profile->clues) {
        if (clue->kind != CLUE_RECOMPILATION)
            continue;
        ns += clue->ns;
        count += clue->count;
        costliest = costliest && costliest->ns >= clue->ns ? costliest : clue;
    }
    if (!costliest || detection->timing->lack || !detection->timing->steps ||
        is_worth_saving(usual->categories[CATEGORY_COMPILATION], usual->wall_ns))
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    int64_t *all_ns = finding->details = must_malloc(sizeof(*all_ns));
    *all_ns = ns;
    finding->device = detection->timing->device;
    finding->saving = ns / detection->timing->steps;
    finding->whole = usual->wall_ns + finding->saving;
    finding->follows_losses = count < FEWEST_RECURRING_COMPILATIONS;
    struct ranks *ranks = &detection->findings->ranks;
    struct time_total place = {.part = PART_IN_NODE, .source = costliest->source};
    finding->place = ranks_place(ranks, detection->profile, &place, 1);
    const char *reason = profile_text(detection->profile, costliest->text);
    struct label function = text_label("%.*s", (int)strcspn(reason, ","), reason);
    finding->place.node = strings_add_text(&ranks->strings, function.text);
}

static void describe_rare_recompilation(struct description *text)
{
    const struct finding *finding = text->finding;
    int64_t ns = *(const int64_t *)finding->details;
    text->headline =
        text_label("%s: could save up to %s in all, %s of the steps' time", finding->kind->title,
                   text_time(ns).text, text_percent(finding->saving, finding->whole).text);
    text->evidence =
        text_label("XLA compiled for %s after the job had begun to run.", text_time(ns).text);
    text->clause = text_label("waited %s for a recompilation", text_time(ns).text);
}

/* A break costs the checks on entering the next graph, eager ops, and often a wait for a value.
 * Slow Python would be as slow without it, and a backend's graph would launch as much. */
static bool is_between_graphs(const struct candidate *candidate, const void *unused)
{
    (void)unused;
    return (candidate->category == CATEGORY_LAUNCHES || candidate->category == CATEGORY_SYNC) &&
           (candidate->signs & (SIGN_COMPILED_FUNCTION | SIGN_COMPILED_GRAPH)) ==
               SIGN_COMPILED_FUNCTION;
}

static void detect_graph_breaks(const struct detection *detection)
{
    if (!detection->timing->lack && clues_find(detection->profile, CLUE_GRAPH_BREAK))
        claim_places(detection, is_between_graphs, NULL, 0);
}

static void describe_graph_breaks(struct description *text)
{
    int64_t process = text->finding->process;
    describe_claim(text);
    text->evidence =
        text_label("%s %s", text->evidence.text,
                   compiler_reasons_text(text->findings, process, CLUE_GRAPH_BREAK).text);
    text->remedy = text_label(
        "%s %s", remedy_of(text->findings, first_reason(text->findings, process, CLUE_GRAPH_BREAK)),
        text->remedy.text);
}

const struct finding_kind compiler_findings[] = {
    {"launch_bound", "Graph breaks split the compiled code", detect_graph_breaks,
     .describe = describe_graph_breaks, .pattern = "graph_breaks", .category = CATEGORY_LAUNCHES,
     .next_command = "path", .symptom = "is idle in compiled code that has graph breaks",
     .remedy = "With fullgraph=True, torch.compile stops at each break that is left."},
    {"recompilation", "Recompilation", detect_rare_recompilation,
     .describe = describe_rare_recompilation, .refine = refine_recompilation,
     .bound = "compilation", .next_command = "steps", .remedy = ""},
    {0},
};
