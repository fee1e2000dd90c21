#include "cli/views/verdict.h"

#include "profile/analysis/findings/phrases.h"

enum {
    SHOWN_IDLE_GPUS = 3
};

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
    bool is_bad = arrlen(findings->all) && finding_stops_job(findings->all);
    text_styled_line(out, is_bad ? STYLE_BAD : STYLE_STRONG, "%s", verdict_text(findings).text);
    verdict_print_notes(out, findings);
}
