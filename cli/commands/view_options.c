#include "cli/commands/view_options.h"

#include "cli/commands/suggestion.h"
#include "profile/base/decimal.h"

#include <errno.h>

static const struct {
    const char *choice, *least;
} selections[SELECT_COUNT] = {
    [FIGURE_EXEC] = {"micros", "min-micros"},
    [FIGURE_ACCELERATOR] = {"accelerator_micros", "min-accelerator-micros"},
    [FIGURE_CPU] = {"cpu_micros", "min-cpu-micros"},
    [FIGURE_EXEC_COUNT] = {"occurrence", "min-occurrence"},
    [FIGURE_REQUESTED] = {"bytes", "min-bytes"},
    [FIGURE_PEAK] = {"peak_bytes", "min-peak-bytes"},
    [FIGURE_RESIDUAL] = {"residual_bytes", "min-residual-bytes"},
    [FIGURE_OUTPUT] = {"output_bytes", "min-output-bytes"},
    [FIGURE_PARAMETERS] = {"params", "min-params"},
    [FIGURE_FLOAT_OPS] = {"float_ops", "min-float-ops"},
    [SELECT_DEVICE] = {.choice = "device"},
    [SELECT_OP_TYPES] = {.choice = "op_types"},
    [SELECT_INPUT_SHAPES] = {.choice = "input_shapes"},
};

/* Options go by number: first a threshold for each figure, and then these. */
enum {
    MAX_DEPTH = FIGURE_COUNT,
    ORDER_BY,
    SELECT,
    ONLY_SHOWN,
    FIRST_OF_PATTERNS,
};

static const char *const other_options[VIEW_OPTION_COUNT - FIGURE_COUNT] = {
    "max-depth",
    "order-by",
    "select",
    "account-displayed-op-only",
    "account-type-regexes",
    "start-name-regexes",
    "trim-name-regexes",
    "show-name-regexes",
    "hide-name-regexes"};

static struct patterns *patterns_at(struct view_request *request, int index)
{
    return (struct patterns *[]){&request->account_types, &request->start_names,
                                 &request->trim_names, &request->show_names,
                                 &request->hide_names}[index - FIRST_OF_PATTERNS];
}

struct option view_option_at(int index, int value)
{
    return (struct option){index < FIGURE_COUNT ? selections[index].least
                                                : other_options[index - FIGURE_COUNT],
                           index == ONLY_SHOWN ? no_argument : required_argument, NULL, value};
}

/* Hyphens pass for underscores. Returns `count` if it is none of the first that many. */
static int find_selection(const char *text, size_t length, int count)
{
    char *choice = must_format("%.*s", (int)length, text);
    for (char *c = choice; (c = strchr(c, '-'));)
        *c = '_';
    int index = 0;
    while (index < count && strcmp(choice, selections[index].choice) != 0)
        index++;
    free(choice);
    return index;
}

/* `other` is one more choice, or NULL. */
static int refuse_choice(const char *option, const char *typed, int count, const char *other,
                         struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++)
        suggestion_offer(&suggestion, selections[i].choice);
    if (other)
        suggestion_offer(&suggestion, other);
    return error_set(error, -EINVAL, "--%s has no \"%s\"%s", option, typed,
                     suggestion_text(&suggestion, "", "; see `steptape show --help`").text);
}

static int set_selection(struct view_request *request, const char *list, struct error *error)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        int index = find_selection(list, length = strcspn(list, ","), SELECT_COUNT);
        if (index == SELECT_COUNT)
            return refuse_choice("select", text_label("%.*s", (int)length, list).text, SELECT_COUNT,
                                 NULL, error);
        request->selected |= 1U << index;
        if (index == FIGURE_EXEC)
            request->selected |= 1U << FIGURE_ACCELERATOR | 1U << FIGURE_CPU;
    }
    return 0;
}

static int set_order(struct view_request *request, const char *text, struct error *error)
{
    request->order = strcmp(text, "name") == 0 ? ORDER_BY_NAME
                                               : find_selection(text, strlen(text), FIGURE_COUNT);
    return request->order == FIGURE_COUNT
               ? refuse_choice("order-by", text, FIGURE_COUNT, "name", error)
               : 0;
}

int view_option_set(struct view_request *request, int index, const char *text, struct error *error)
{
    if (index == ORDER_BY)
        return set_order(request, text, error);
    if (index == SELECT)
        return set_selection(request, text, error);
    if (index == ONLY_SHOWN) {
        request->accounts_only_shown = true;
        return 0;
    }
    request->has_filter = true;
    if (index >= FIRST_OF_PATTERNS)
        return patterns_add(patterns_at(request, index), text, error);
    if (strspn(text, "0123456789") == strlen(text) &&
        decimal_parse(text, strlen(text), 0,
                      index == MAX_DEPTH ? &request->max_depth : &request->least[index]))
        return 0;
    return error_set(error, -EINVAL, "--%s takes a whole number from 0 up, not \"%s\"",
                     view_option_at(index, 0).name, text);
}

void view_request_free(struct view_request *request)
{
    for (int index = FIRST_OF_PATTERNS; index < VIEW_OPTION_COUNT; index++)
        patterns_free(patterns_at(request, index));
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
