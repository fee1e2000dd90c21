/* These are tfprof's options for its views. A command that lists VIEW_OPTIONS in its table gets
 * them all, and they fill in the view_request of its options. */
#pragma once

#include "cli/commands/options.h"
#include "cli/format/text.h"

/* clang-format off */
#define VIEW_OPTION(name, member, parser) \
    {name, OPTION_TEXT, offsetof(struct options, request.member), .parse = view_parse_##parser}
#define VIEW_OPTIONS \
    VIEW_OPTION("min-micros", least[FIGURE_EXEC], limit), \
    VIEW_OPTION("min-accelerator-micros", least[FIGURE_ACCELERATOR], limit), \
    VIEW_OPTION("min-cpu-micros", least[FIGURE_CPU], limit), \
    VIEW_OPTION("min-occurrence", least[FIGURE_EXEC_COUNT], limit), \
    VIEW_OPTION("min-bytes", least[FIGURE_REQUESTED], limit), \
    VIEW_OPTION("min-peak-bytes", least[FIGURE_PEAK], limit), \
    VIEW_OPTION("min-residual-bytes", least[FIGURE_RESIDUAL], limit), \
    VIEW_OPTION("min-output-bytes", least[FIGURE_OUTPUT], limit), \
    VIEW_OPTION("min-params", least[FIGURE_PARAMETERS], limit), \
    VIEW_OPTION("min-float-ops", least[FIGURE_FLOAT_OPS], limit), \
    VIEW_OPTION("max-depth", max_depth, limit), \
    VIEW_OPTION("order-by", order, order), \
    VIEW_OPTION("select", selected, selection), \
    {"account-displayed-op-only", OPTION_IN(options, request.accounts_only_shown)}, \
    VIEW_OPTION("account-type-regexes", account_types, patterns), \
    VIEW_OPTION("start-name-regexes", start_names, patterns), \
    VIEW_OPTION("trim-name-regexes", trim_names, patterns), \
    VIEW_OPTION("show-name-regexes", show_names, patterns), \
    VIEW_OPTION("hide-name-regexes", hide_names, patterns)
/* clang-format on */

int view_parse_limit(struct options *options, const struct option_spec *spec, const char *text);
int view_parse_order(struct options *options, const struct option_spec *spec, const char *text);
int view_parse_selection(struct options *options, const struct option_spec *spec, const char *text);
int view_parse_patterns(struct options *options, const struct option_spec *spec, const char *text);

/* Returns NONE for a name that is no view's. */
int view_kind_named(const char *name);

/* Returns the end of a message about such a name, which may be empty. */
struct label view_kind_suggestion(const char *name);
