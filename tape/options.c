#include "tape/options.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_DIGITS = 15,
    MILLION = 1000000,
    PEAK_COUNT = 2, /* They are the first of the known options. */
    SMALLEST_MAX_SIZE = 1 << 20,
    DEFAULT_MAX_SIZE = 1 << 30,
};

/* These move `*text` past what they read. strtod() would go by the job's locale. */
static bool read_whole(const char **text, int64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = 0;
    for (size_t i = 0; i < digits && digits <= MAX_DIGITS; i++)
        *number = *number * 10 + ((*text)[i] - '0');
    *text += digits;
    return digits && digits <= MAX_DIGITS;
}

static bool read_decimal(const char **text, double *number)
{
    int64_t whole = 0, fraction = 0;
    if (**text != '.' && !read_whole(text, &whole))
        return false;
    const char *point = *text;
    if (*point == '.' && (++*text, !read_whole(text, &fraction)))
        return false;
    *number = (double)fraction;
    for (const char *digit = point + 1; digit < *text; digit++)
        *number /= 10;
    *number += (double)whole;
    return true;
}

static bool parse_ranges(const char *text, void *result)
{
    struct tape_ranges ranges = {0};
    do {
        int64_t first, last;
        text += strspn(text, " ");
        if (ranges.count == TAPE_MAX_RANGES || !read_whole(&text, &first))
            return false;
        last = first;
        if (*text == '-' && (!*++text || *text == ','))
            last = INT64_MAX;
        else if (text[-1] == '-' && (!read_whole(&text, &last) || last < first))
            return false;
        ranges.all[ranges.count].first = first;
        ranges.all[ranges.count++].last = last;
    } while (*text++ == ',');
    if (text[-1])
        return false;
    *(struct tape_ranges *)result = ranges;
    return true;
}

static bool parse_count(const char *text, void *result)
{
    int64_t count;
    if (!read_whole(&text, &count) || *text || !count)
        return false;
    *(int64_t *)result = count;
    return true;
}

static bool parse_percent(const char *text, void *result)
{
    double percent;
    if (strcmp(text, "off") == 0) {
        *(int64_t *)result = TAPE_NO_BUDGET;
        return true;
    }
    if (!read_decimal(&text, &percent) || text[*text == '%'] || percent < 0.001 || percent > 100)
        return false;
    *(int64_t *)result = (int64_t)(percent * MILLION / 100);
    return true;
}

/* Powers of 1024, as with du and df. */
static bool parse_size(const char *text, void *result)
{
    static const char units[] = "kKmMgGtT";
    double size;
    if (!read_decimal(&text, &size))
        return false;
    const char *unit = *text ? strchr(units, *text) : NULL;
    if (unit) {
        size *= (double)(INT64_C(1) << 10 * (1 + (unit - units) / 2));
        text += 1 + (text[1] == 'i');
    }
    if ((*text && strcasecmp(text, "B") != 0) || size > (double)(INT64_C(1) << 60))
        return false;
    *(int64_t *)result = (int64_t)size;
    return true;
}

static bool parse_max_size(const char *text, void *result)
{
    int64_t size;
    if (!parse_size(text, &size) || size < SMALLEST_MAX_SIZE)
        return false;
    *(int64_t *)result = size;
    return true;
}

static bool parse_peak(const char *text, double unit, int64_t *result)
{
    double peak;
    if (!read_decimal(&text, &peak) || *text || peak < 0.001 || peak > MILLION)
        return false;
    *result = (int64_t)(peak * MILLION + 0.5) * (int64_t)(unit / MILLION);
    return true;
}

static bool parse_tflops(const char *text, void *result)
{
    return parse_peak(text, 1e12, result);
}

static bool parse_gbps(const char *text, void *result)
{
    return parse_peak(text, 1e9, result);
}

static bool parse_sources(const char *text, void *result)
{
    /* In the order of enum tape_switch. */
    static const char *const names[] = {"ops",  "python", "memory", "cupti",
                                        "nvtx", "flops",  "nvml"};
    unsigned sources = 0;
    do {
        size_t length = strcspn(text, ","), i = 0, count = sizeof(names) / sizeof(*names);
        while (i < count && (strlen(names[i]) != length || strncmp(text, names[i], length) != 0))
            i++;
        if (i == count)
            return false;
        sources |= 1U << i;
        text += length;
    } while (*text++);
    *(unsigned *)result = sources;
    return true;
}

#define AT(member) offsetof(struct tape_options, member)

static const struct {
    struct tape_option_fault fault;
    bool (*parse)(const char *text, void *result);
    size_t offset;
} known[] = {
    {{"STEPTAPE_PEAK_TFLOPS", "peak-tflops", "TFLOP/s from 0.001 to 1000000, such as 989.4"},
     parse_tflops,
     AT(peak_flops)},
    {{"STEPTAPE_PEAK_GBPS", "peak-gbps", "GB/s from 0.001 to 1000000, such as 3350"},
     parse_gbps,
     AT(peak_bytes)},
    {{"STEPTAPE_STEPS", "steps", "up to 64 numbers or ranges, such as 10-20,100"},
     parse_ranges,
     AT(steps)},
    {{"STEPTAPE_RANKS", "ranks", "up to 64 numbers or ranges, such as 0,8-15"},
     parse_ranges,
     AT(ranks)},
    {{"STEPTAPE_EVERY", "every", "a whole number from 1 up"}, parse_count, AT(every)},
    {{"STEPTAPE_MAX_OVERHEAD", "max-overhead", "a percentage from 0.001% to 100%, or off"},
     parse_percent,
     AT(max_overhead)},
    {{"STEPTAPE_MAX_SIZE", "max-size", "a size of at least 1M, such as 500M or 2G"},
     parse_max_size,
     AT(max_size)},
    {{"STEPTAPE_MIN_FREE", "min-free", "a size, such as 0 or 20G"}, parse_size, AT(min_free)},
    {{"STEPTAPE_WITHOUT", "without", "some of ops,python,memory,cupti,nvtx,flops,nvml"},
     parse_sources,
     AT(without)},
};

static const struct tape_option_fault *load_first(struct tape_options *options, size_t count)
{
    *options = (struct tape_options){.max_size = DEFAULT_MAX_SIZE, .min_free = -1};
    const struct tape_option_fault *fault = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *text = getenv(known[i].fault.variable);
        if (text && *text && !known[i].parse(text, (char *)options + known[i].offset) && !fault)
            fault = &known[i].fault;
    }
    return fault;
}

const struct tape_option_fault *tape_options_load(struct tape_options *options)
{
    return load_first(options, sizeof(known) / sizeof(*known));
}

const struct tape_option_fault *tape_options_load_peaks(struct tape_options *options)
{
    return load_first(options, PEAK_COUNT);
}

bool tape_option_is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

bool tape_ranges_hold(const struct tape_ranges *ranges, int64_t number)
{
    for (int i = 0; i < ranges->count; i++) {
        if (ranges->all[i].first <= number && number <= ranges->all[i].last)
            return true;
    }
    return false;
}
