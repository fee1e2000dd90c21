#include "cli/views/patterns.h"

#include "cli/format/columns.h"
#include "profile/analysis/findings/compiler_findings.h"
#include "profile/analysis/findings/library_checks.h"

struct reason_row {
    const char *kind, *reason, *source;
    int64_t count;
};

static const struct column reason_columns[] = {
    {"kind", NULL, UNIT_TEXT, MEMBER(reason_row, kind)},
    {"reason", NULL, UNIT_TEXT, MEMBER(reason_row, reason)},
    {"source", NULL, UNIT_SOURCE, MEMBER(reason_row, source)},
    {"count", NULL, UNIT_COUNT, MEMBER(reason_row, count)},
    {0},
};

static void print_if_any(FILE *out, const char *note)
{
    if (*note)
        text_line(out, "%s", note);
}

void patterns_print_notes(FILE *out, const struct findings *findings)
{
    print_if_any(out, library_check_note(findings).text);
    print_if_any(out, compiler_reasons_note(findings, CLUE_GUARD_FAILURE).text);
    print_if_any(out, compiler_reasons_note(findings, CLUE_GRAPH_BREAK).text);
    print_if_any(out, compiler_reasons_note(findings, CLUE_RECOMPILATION).text);
    /* A process that is shown alone has this among its caveats. */
    if (arrlen(findings->ranks.all) > 1)
        print_if_any(out, ranks_text(&findings->ranks, findings->representative->inflation_text));
}

void patterns_add_json(cJSON *document, const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    int64_t process = findings_subject(findings)->serial;
    cJSON *list = cJSON_AddArrayToObject(document, "compiler_reasons");
    array_for_each (reason, findings->compiler_reasons) {
        bool is_break = reason->kind == CLUE_GRAPH_BREAK;
        struct reason_row row = {is_break                             ? "graph_break"
                                 : reason->kind == CLUE_RECOMPILATION ? "recompilation"
                                                                      : "guard_failure",
                                 ranks_text(ranks, reason->text), ranks_text(ranks, reason->source),
                                 is_break ? NONE : reason->count};
        if (reason->process == process)
            columns_json(json_append_object(list), reason_columns, &row);
    }
    json_add_text(document, "library_check_note", library_check_note(findings).text);
    const struct timing *timing = findings->representative;
    json_add_if_known(document, "profiler_inflation_ns", timing->inflation_ns);
    cJSON *notes = cJSON_AddArrayToObject(document, "profiler_notes");
    const string_id texts[] = {timing->inflation_text, timing->profiler_stall_text};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i])
            cJSON_AddItemToArray(notes, cJSON_CreateString(ranks_text(ranks, texts[i])));
    }
}
