#include "profile/inputs/kineto/trace_damage.h"

#include "profile/base/containers.h"
#include "profile/inputs/kineto/trace_mending.h"

#define PHASE_KEY " ph "
#define HEADER_KEYS " traceEvents deviceProperties distributedInfo baseTimeNanoseconds "

/* A lost quote or brace is noticed only just inside the next event. */
enum {
    LOOK_BACK = 64
};

static void note(struct trace_faults *faults, const struct json_lexer *lexer, int64_t count,
                 int64_t bytes)
{
    if (!faults->count) {
        faults->first_offset = json_lexer_offset(lexer);
        faults->first_cause = lexer->fault;
    }
    faults->count += count;
    faults->bytes += bytes;
}

static int64_t count_events(const char *text, const char *end)
{
    int64_t count = 0;
    for (; (text = mending_find_key(text, end, PHASE_KEY)); text++)
        count++;
    return MAX(count, 1);
}

/* Returns the text as sound JSON, or NULL unless it is one event that can be mended. */
static char *mend(const char *text, const char *end)
{
    char *mended = count_events(text, end) == 1 ? mending_rewrite_event(text, end) : NULL;
    if (!mended)
        return NULL;
    struct json_lexer lexer;
    json_lexer_open_text(&lexer, mended);
    enum json_token token;
    while ((token = json_lexer_next(&lexer)) < JSON_END)
        continue;
    json_lexer_close(&lexer);
    if (token == JSON_END)
        return mended;
    free(mended);
    return NULL;
}

/* A name can hold what looks like the end of the array, so that counts only if no event follows. */
static const char *find_next_event(struct json_lexer *lexer, bool is_in_event)
{
    ptrdiff_t from = MAX(lexer->next - lexer->kept - LOOK_BACK, (ptrdiff_t)is_in_event);
    const char *found;
    while (!(found = mending_find_event(lexer->kept, lexer->kept + from, lexer->end)) &&
           json_lexer_read_more(lexer))
        continue;
    return found ? found : mending_find_end_of_events(lexer->kept, lexer->kept + from, lexer->end);
}

enum trace_recovery trace_damage_pass_event(struct trace_damage *damage, struct json_lexer *lexer,
                                            int64_t depth, char **mended)
{
    bool is_in_event = lexer->kept;
    if (!is_in_event)
        lexer->kept = lexer->next;
    const char *next = find_next_event(lexer, is_in_event), *end = next ? next : lexer->end;
    *mended = is_in_event ? mend(lexer->kept, end) : NULL;
    if (*mended || end == lexer->kept)
        note(&damage->mended, lexer, 1, 0);
    else
        note(&damage->skipped, lexer, count_events(lexer->kept, end), end - lexer->kept);
    json_lexer_resume(lexer, end, depth);
    if (next)
        return RECOVERY_RESUMED;
    damage->cut_at = json_lexer_offset(lexer);
    return lexer->is_at_end ? RECOVERY_ENDED : RECOVERY_FAILED;
}

enum trace_recovery trace_damage_pass_header(struct trace_damage *damage, struct json_lexer *lexer)
{
    lexer->kept = lexer->next;
    const char *key;
    while (!(key = mending_find_key(lexer->kept, lexer->end, HEADER_KEYS "ph ")) &&
           json_lexer_read_more(lexer))
        continue;
    if (key ? mending_find_key(key, key + 1, PHASE_KEY) != NULL : !lexer->is_at_end)
        return RECOVERY_FAILED;
    const char *end = key ? key : lexer->end;
    note(&damage->in_header, lexer, 1, end - lexer->kept);
    json_lexer_resume(lexer, end, 1);
    return key ? RECOVERY_RESUMED : RECOVERY_ENDED;
}

const struct trace_faults *trace_damage_first(const struct trace_damage *damage)
{
    const struct trace_faults *all[] = {&damage->mended, &damage->skipped, &damage->in_header};
    const struct trace_faults *first = NULL;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i]->count && (!first || all[i]->first_offset < first->first_offset))
            first = all[i];
    }
    return first;
}

/* Takes ownership of `outcome`. */
static void warn(char ***warnings, const char *path, const struct trace_faults *faults,
                 char *outcome)
{
    if (faults->count)
        arrput(*warnings,
               must_format(JSON_FAULT_FORMAT "; %s", path, (long long)faults->first_offset + 1,
                           faults->first_cause, outcome));
    free(outcome);
}

void trace_damage_warn(const struct trace_damage *damage, const char *path, char ***warnings)
{
    long long mended = damage->mended.count, skipped = damage->skipped.count;
    warn(warnings, path, &damage->in_header,
         must_format("%lld bytes outside the events are skipped",
                     (long long)damage->in_header.bytes));
    warn(warnings, path, &damage->mended,
         must_format("%lld %s mended and read", mended, mended == 1 ? "event is" : "events are"));
    warn(warnings, path, &damage->skipped,
         must_format("at least %lld %s skipped, in %lld bytes", skipped,
                     skipped == 1 ? "event is" : "events are", (long long)damage->skipped.bytes));
    if (damage->cut_at)
        arrput(*warnings,
               must_format("%s: the trace is cut short after %lld bytes; its whole events are "
                           "read, and the rest is skipped. Kernels come late in a trace, so the "
                           "GPU may seem idler than it was",
                           path, (long long)damage->cut_at));
}
