#include "profile/analysis/health/health_words.h"

#include <inttypes.h>

/* Each list is in the order of the bits. */
static const char *const reason_keys[] = {
    "idle",          "clock_setting",    "power_cap",        "hardware_slowdown",
    "sync_boost",    "software_thermal", "hardware_thermal", "power_brake",
    "display_clock", "board_limit",      "reliability"};
static const char *const cause_keys[] = {"heat", "power_brake", "hardware_slowdown",
                                         "lowered_power_limit", "clock_setting"};

static const char **keys_of(int64_t bits, const char *const *keys, size_t count)
{
    const char **list = NULL;
    for (size_t bit = 0; bit < count; bit++) {
        if (bits >> bit & 1)
            arrput(list, keys[bit]);
    }
    return list;
}

const char **clock_reason_keys(int64_t reasons)
{
    return keys_of(reasons, reason_keys, COUNT_OF(reason_keys));
}

const char **throttle_cause_keys(int64_t causes)
{
    return keys_of(causes, cause_keys, COUNT_OF(cause_keys));
}

struct label power_text(int64_t milliwatts)
{
    return text_label("%.0f W", (double)milliwatts / 1e3);
}

struct label energy_text(int64_t millijoules)
{
    double joules = (double)millijoules / 1e3;
    if (joules >= 3.6e6)
        return text_label("%.2f kWh", joules / 3.6e6);
    if (joules >= 1e3)
        return text_label("%.2f kJ", joules / 1e3);
    return joules >= 1 ? text_label("%.2f J", joules) : text_label("%" PRId64 " mJ", millijoules);
}

static void join(struct label *list, const char *separator, struct label item)
{
    *list = text_label("%s%s%s", list->text, *list->text ? separator : "", item.text);
}

struct label throttling_clause(const struct gpu_health *health)
{
    const struct health_span *sum = &health->sum;
    struct label causes = {""};
    if (sum->causes & THROTTLE_HEAT)
        causes = sum->celsius == NONE ? text_label("heat")
                                      : text_label("heat (up to %" PRId64 " C)", sum->celsius);
    if (sum->causes & THROTTLE_POWER_BRAKE)
        join(&causes, " and ", text_label("the machine's power brake"));
    if (sum->causes & THROTTLE_HARDWARE)
        join(&causes, " and ", text_label("a hardware slowdown"));
    if (sum->causes & THROTTLE_LOWERED_LIMIT)
        join(&causes, " and ",
             text_label("a lowered power limit (%s; the default is %s)",
                        power_text(sum->limit_milliwatts).text,
                        power_text(sum->default_milliwatts).text));
    if (sum->causes & THROTTLE_SETTING)
        join(&causes, " and ", text_label("a clock setting"));
    struct label highest =
        sum->max_mhz == NONE ? (struct label){""} : text_label(" of %" PRId64, sum->max_mhz);
    return text_label("is throttled by %s for %s of the time, to %" PRId64 "%s MHz", causes.text,
                      text_percent(sum->throttled_mhz.ms, sum->judged_ms).text,
                      health->throttled_mhz, highest.text);
}

/* nvidia-smi numbers GPUs in its own way, so the option names the UUID. */
static struct label smi_command(const struct gpu_health *health)
{
    return text_label("nvidia-smi%s%s", *health->uuid.text ? " -i " : "", health->uuid.text);
}

struct label throttling_remedy(const struct gpu_health *health)
{
    int64_t causes = health->sum.causes;
    struct label remedy = {""};
    if (causes & THROTTLE_HEAT)
        remedy = text_label("Have the GPU's cooling checked, or move the job to another GPU.");
    if (causes & (THROTTLE_POWER_BRAKE | THROTTLE_HARDWARE))
        join(&remedy, " ",
             text_label("Have the machine's power supply checked, or move the job to another."));
    if (causes & THROTTLE_LOWERED_LIMIT)
        join(&remedy, " ",
             text_label("An administrator can restore the limit with `nvidia-smi -pl %" PRId64 "`.",
                        health->sum.default_milliwatts / 1000));
    if (causes & THROTTLE_SETTING)
        join(&remedy, " ",
             text_label("An administrator can free the clocks with `nvidia-smi -rgc` and `-rac`."));
    if (!*remedy.text)
        remedy = text_label("Move the job off this GPU, and have it checked.");
    return text_label("%s `%s -q -d PERFORMANCE` shows what limits its clock.", remedy.text,
                      smi_command(health).text);
}

static void add_processes(struct label *list, int64_t count, const char *sort, const char *whose)
{
    if (count > 0)
        join(list, " and ",
             text_label("%" PRId64 " %s process%s%s", count, sort, count == 1 ? "" : "es", whose));
}

struct label sharing_clause(const struct gpu_health *health)
{
    const struct health_span *sum = &health->sum;
    struct label who = {""}, doing = {""};
    add_processes(&who, sum->strangers, "other", " outside this job");
    add_processes(&who, sum->relatives, "other", " of this job");
    add_processes(&who, sum->unidentified, "unidentified", "");
    if (!*who.text)
        who = text_label("processes that NVML does not list");
    if (sum->others_bytes > 0)
        doing = text_label("holding up to %s", text_bytes(sum->others_bytes).text);
    if (health->others_busy_percent != NONE)
        join(&doing, " and ",
             text_label("computing for %s%" PRId64 "%% of the time",
                        health->may_be_busier ? "at least " : "", health->others_busy_percent));
    return text_label("is shared with %s%s%s", who.text, *doing.text ? ", " : "", doing.text);
}

struct label sharing_remedy(const struct gpu_health *health)
{
    const struct health_span *sum = &health->sum;
    if (sum->relatives > 0 && !sum->strangers && !sum->unidentified)
        return text_label("Give each process of the job a GPU of its own. In PyTorch, call "
                          "torch.cuda.set_device(local_rank) before anything else uses CUDA.");
    return text_label("Processes on one GPU take turns. Choose a free GPU with "
                      "CUDA_VISIBLE_DEVICES, or ask the scheduler for one of your own; `%s` "
                      "on the host lists the processes.",
                      smi_command(health).text);
}
