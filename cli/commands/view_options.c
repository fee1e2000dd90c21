#include "cli/commands/view_options.h"

#include "cli/commands/suggestion.h"
#include "cli/format/failure.h"
#include "profile/base/decimal.h"

static const char *const selections[SELECT_COUNT] = {
    [FIGURE_EXEC] = "micros",
    [FIGURE_ACCELERATOR] = "accelerator_micros",
    [FIGURE_CPU] = "cpu_micros",
    [FIGURE_EXEC_COUNT] = "occurrence",
    [FIGURE_REQUESTED] = "bytes",
    [FIGURE_PEAK] = "peak_bytes",
    [FIGURE_RESIDUAL] = "residual_bytes",
    [FIGURE_OUTPUT] = "output_bytes",
    [FIGURE_PARAMETERS] = "params",
    [FIGURE_FLOAT_OPS] = "float_ops",
    [SELECT_DEVICE] = "device",
    [SELECT_OP_TYPES] = "op_types",
    [SELECT_INPUT_SHAPES] = "input_shapes",
};

/* Returns the index of `typed` among the first `count` selections, or NONE after printing why. A
 * hyphen passes for an underscore. `other` is one more word to suggest, or NULL. */
static int find_selection(const char *option, const char *typed, int count, const char *other)
{
    struct label name = text_label("%s", typed);
    for (char *c = name.text; (c = strchr(c, '-'));)
        *c = '_';
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++) {
        if (strcmp(name.text, selections[i]) == 0)
            return i;
        suggestion_offer(&suggestion, selections[i]);
    }
    if (other)
        suggestion_offer(&suggestion, other);
    command_fail("--%s has no \"%s\"%s", option, typed,
                 suggestion_text(&suggestion, "", "; see `steptape show --help`").text);
    return NONE;
}

int view_parse_selection(struct options *options, const struct option_spec *spec, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, ",");
        int index =
            find_selection(spec->name, text_label("%.*s", length, text).text, SELECT_COUNT, NULL);
        if (index == NONE)
            return EXIT_BAD_USAGE;
        options->request.selected |= 1U << index;
        if (index == FIGURE_EXEC)
            options->request.selected |= 1U << FIGURE_ACCELERATOR | 1U << FIGURE_CPU;
        text += length + (text[length] == ',');
    }
    return EXIT_DONE;
}

int view_parse_order(struct options *options, const struct option_spec *spec, const char *text)
{
    if (strcmp(text, "name") == 0) {
        options->request.order = ORDER_BY_NAME;
        return EXIT_DONE;
    }
    options->request.order = find_selection(spec->name, text, FIGURE_COUNT, "name");
    return options->request.order == NONE ? EXIT_BAD_USAGE : EXIT_DONE;
}

int view_parse_patterns(struct options *options, const struct option_spec *spec, const char *text)
{
    struct patterns *patterns = (void *)((char *)options + spec->offset);
    struct error error;
    options->request.has_filter = true;
    return patterns_add(patterns, text, &error) ? command_fail("%s", error.text) : EXIT_DONE;
}

int view_parse_limit(struct options *options, const struct option_spec *spec, const char *text)
{
    int64_t *limit = (void *)((char *)options + spec->offset);
    options->request.has_filter = true;
    if (text[strspn(text, "0123456789")] || !decimal_parse(text, strlen(text), 0, limit))
        return command_fail("--%s takes a whole number from 0 up, not \"%s\"", spec->name, text);
    return EXIT_DONE;
}

int view_kind_named(const char *name)
{
    int kind = COUNT_OF(view_names) - 1;
    while (kind != NONE && strcmp(name, view_names[kind]) != 0)
        kind--;
    return kind;
}

struct label view_kind_suggestion(const char *name)
{
    return suggestion_among(name, view_names, COUNT_OF(view_names));
}
