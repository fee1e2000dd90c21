#include "cli/views/own_cost.h"

#include "cli/format/columns.h"
#include "profile/model/own_cost.h"

static const struct column columns[] = {
    {"estimated_ns", NULL, UNIT_TIME, MEMBER(own_cost, ns)},
    {"of_wall_ns", NULL, UNIT_TIME, MEMBER(own_cost, of_ns)},
    {"per_step_with_ops_ns", NULL, UNIT_TIME, MEMBER(own_cost, per_step_ns)},
    {"noise_ns", NULL, UNIT_TIME, MEMBER(own_cost, noise_ns)},
    {"comparisons", NULL, UNIT_COUNT, MEMBER(own_cost, comparisons)},
    {0},
};

static const char *why_unmeasured(const struct profile *profile)
{
    int64_t without_ops = 0;
    array_for_each (step, profile->steps)
        without_ops += step->lacks_ops ? step_weight(step) : 0;
    if (!without_ops)
        return "ops were recorded in every step";
    return array_find(step, profile->steps, step->trial)
               ? "too few steps with recorded ops are next to one without"
               : "the steps with recorded ops were not chosen at random";
}

void own_cost_print(FILE *out, const struct profile *profile)
{
    if (!profile_input(profile)->has_own_cost || !profile->steps)
        return;
    struct own_cost cost = own_cost_of(profile);
    if (cost.ns == NONE) {
        text_line(out, "steptape's own cost: not measured, since %s", why_unmeasured(profile));
        return;
    }
    if (own_cost_stands_out(&cost))
        text_line(out,
                  "steptape's own cost: recording ops adds %s +/- %s to a step; %s of all step "
                  "time, including the first 100 steps",
                  text_time(cost.per_step_ns).text, text_time(cost.noise_ns).text,
                  text_percent(cost.ns, cost.of_ns).text);
    else
        text_line(out,
                  "steptape's own cost: too small to tell from noise; recording ops adds at most "
                  "%s to a step",
                  text_time(cost.per_step_ns + cost.noise_ns).text);
    text_line(out,
              "  That leaves out what every step pays for: %smemory records and stack samples.",
              profile->process.cupti_path ? "CUPTI's own cost, " : "");
}

void own_cost_add_json(cJSON *process, const struct profile *profile)
{
    if (!profile_input(profile)->has_own_cost) {
        json_add(process, "own_cost", NULL);
        return;
    }
    struct own_cost cost = own_cost_of(profile);
    cJSON *object = cJSON_AddObjectToObject(process, "own_cost");
    columns_json(object, columns, &cost);
    json_add_integer(object, "extra_buffer_bytes", profile->recording.extra_buffer_bytes);
}
