#include "cli/views/health.h"

#include "profile/analysis/health/health_words.h"
#include "profile/analysis/health/xids.h"

#include <inttypes.h>

static void add_part(char **line, struct label part)
{
    must_append(line, "%s%s", **line ? ", " : "", part.text);
}

static void print_figures(FILE *out, const struct gpu_health *health)
{
    const struct health_span *sum = &health->sum;
    char *line = must_format("%s", "");
    if (health->mhz != NONE && sum->max_mhz != NONE)
        add_part(&line, text_label("%" PRId64 " of %" PRId64 " MHz", health->mhz, sum->max_mhz));
    else if (health->mhz != NONE)
        add_part(&line, text_label("%" PRId64 " MHz", health->mhz));
    if (health->milliwatts != NONE && sum->limit_milliwatts != NONE)
        add_part(&line, text_label("%s of %s", power_text(health->milliwatts).text,
                                   power_text(sum->limit_milliwatts).text));
    else if (health->milliwatts != NONE)
        add_part(&line, power_text(health->milliwatts));
    if (health->step_millijoules != NONE)
        add_part(&line, text_label("%s per step", energy_text(health->step_millijoules).text));
    if (sum->celsius != NONE)
        add_part(&line, text_label("up to %" PRId64 " C", sum->celsius));
    if (*line)
        text_line(out, "%s health%s: %s", text_device(health->device).text,
                  health->is_mig_instance ? " (the whole GPU, of which it is a MIG instance)" : "",
                  line);
    free(line);
}

static void print_faults(FILE *out, const struct gpu_health *health)
{
    struct short_text name = text_device(health->device);
    if (health->is_throttled)
        text_styled_line(out, STYLE_WARNING, "%s %s", name.text, throttling_clause(health).text);
    if (health->is_shared)
        text_line(out, "%s %s", name.text, sharing_clause(health).text);
    if (health->is_lost)
        text_styled_line(out, STYLE_BAD, "%s was lost: NVML could no longer reach it", name.text);
    if (health->silent_ns)
        text_styled_line(out, STYLE_WARNING, "%s: NVML gave no answer for the last %s", name.text,
                         text_time(health->silent_ns).text);
}

static void print_xid(FILE *out, const struct profile *profile, const struct xid *xid)
{
    struct label repeats = {""};
    if (xid->count > 1)
        repeats = text_label("; %" PRId64 " times in all", xid->count);
    text_styled_line(
        out, xid_meaning_of(xid->number).origin == XID_NOTICE ? STYLE_WARNING : STYLE_BAD,
        "%s reported %s, %s into the run%s", text_device(xid->device).text, xid_text(xid).text,
        text_time(MAX(xid->first_time - profile->process.first_time, 0)).text, repeats.text);
}

static void print_gpus(FILE *out, const struct profile *profile, bool has_figures)
{
    struct gpu_health *all = gpu_health_of(profile);
    array_for_each (health, all) {
        if (has_figures)
            print_figures(out, health);
        print_faults(out, health);
    }
    arrfree(all);
    array_for_each (xid, profile->xids)
        print_xid(out, profile, xid);
}

void health_print(FILE *out, const struct profile *profile)
{
    print_gpus(out, profile, true);
}

void health_print_faults(FILE *out, const struct profile *profile)
{
    print_gpus(out, profile, false);
}

#define FIGURE(key, unit, name)                                                                    \
    {                                                                                              \
        key, NULL, unit, MEMBER(gpu_health, name)                                                  \
    }

static const struct column columns[] = {
    FIGURE("readings", UNIT_COUNT, readings),
    FIGURE("mig_instance", UNIT_FLAG, is_mig_instance),
    FIGURE("sm_mhz", UNIT_COUNT, mhz),
    FIGURE("max_sm_mhz", UNIT_COUNT, sum.max_mhz),
    FIGURE("memory_mhz", UNIT_COUNT, sum.memory_mhz),
    FIGURE("max_celsius", UNIT_COUNT, sum.celsius),
    FIGURE("milliwatts", UNIT_COUNT, milliwatts),
    FIGURE("limit_milliwatts", UNIT_COUNT, sum.limit_milliwatts),
    FIGURE("default_limit_milliwatts", UNIT_COUNT, sum.default_milliwatts),
    FIGURE("millijoules_per_step", UNIT_COUNT, step_millijoules),
    FIGURE("millijoules", UNIT_COUNT, run_millijoules),
    {"throttled_share", NULL, SHARE(gpu_health, sum.throttled_mhz.ms, sum.judged_ms)},
    FIGURE("throttled_sm_mhz", UNIT_COUNT, throttled_mhz),
    {"power_capped_share", NULL, SHARE(gpu_health, sum.capped_mhz.ms, sum.judged_ms)},
    FIGURE("max_used_bytes", UNIT_BYTES, sum.used_bytes),
    FIGURE("total_bytes", UNIT_BYTES, sum.total_bytes),
    {"shared_share", NULL, SHARE(gpu_health, sum.shared_ms, sum.listed_ms)},
    FIGURE("processes_of_this_job", UNIT_COUNT, sum.relatives),
    FIGURE("processes_of_other_jobs", UNIT_COUNT, sum.strangers),
    FIGURE("unidentified_processes", UNIT_COUNT, sum.unidentified),
    FIGURE("others_bytes", UNIT_BYTES, sum.others_bytes),
    FIGURE("others_busy_percent", UNIT_COUNT, others_busy_percent),
    FIGURE("others_may_be_busier", UNIT_FLAG, may_be_busier),
    FIGURE("gpu_lost", UNIT_FLAG, is_lost),
    FIGURE("unanswered_ns", UNIT_TIME, silent_ns),
    {0},
};

/* Frees the keys. */
static void add_keys(cJSON *object, const char *name, const char **keys, bool is_known)
{
    cJSON *list = is_known ? cJSON_CreateArray() : NULL;
    for (int64_t i = 0; list && i < arrlen(keys); i++)
        json_append_text(list, keys[i]);
    json_add(object, name, list);
    arrfree(keys);
}

static cJSON *xids_json(const struct xid *xids, int64_t device)
{
    cJSON *list = cJSON_CreateArray();
    array_for_each (xid, xids) {
        if (xid->device != device)
            continue;
        struct xid_meaning meaning = xid_meaning_of(xid->number);
        cJSON *row = json_append_object(list);
        json_add_integer(row, "xid", xid->number);
        json_add_text(row, "meaning", meaning.text);
        json_add_text(row, "origin", xid_origin_key(meaning.origin));
        json_add_integer(row, "count", xid->count);
        json_add_integer(row, "time_ns", xid->first_time);
    }
    return list;
}

cJSON *health_json(const struct gpu_health *health, const struct xid *xids)
{
    if (!health)
        return NULL;
    const struct health_span *sum = &health->sum;
    cJSON *object = columns_json(cJSON_CreateObject(), columns, health);
    add_keys(object, "clock_reasons", clock_reason_keys(sum->reasons),
             sum->judged_ms || sum->reasons);
    add_keys(object, "throttled_by", throttle_cause_keys(sum->causes), sum->judged_ms);
    json_add(object, "xids", health->watches_xids ? xids_json(xids, health->device) : NULL);
    return object;
}

void health_add_json(cJSON *process, const struct profile *profile)
{
    struct gpu_health *all = gpu_health_of(profile);
    cJSON *devices = all ? cJSON_CreateObject() : NULL;
    array_for_each (health, all)
        json_add(devices, text_count(health->device).text, health_json(health, profile->xids));
    json_add(process, "gpu_health", devices);
    arrfree(all);
}
