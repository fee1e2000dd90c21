/* The options that say how much of the model a table shows. They set `chosen_folding`. */
#pragma once

#include "cli/commands/options.h"
#include "profile/analysis/folding.h"

int folding_parse_unfold(struct options *options, const struct option_spec *spec, const char *text);
int folding_parse_depth(struct options *options, const struct option_spec *spec, const char *text);

/* clang-format off */
#define UNFOLD_OPTION {"unfold", OPTION_FLAG, .parse = folding_parse_unfold, .help = \
    "  --unfold             Show each layer in its own row instead of one for layers/*, with whole paths.\n"}
#define FOLDING_OPTIONS UNFOLD_OPTION, \
    {"depth", OPTION_TEXT, .parse = folding_parse_depth, .help = \
    "  --depth N            Add up by module, N levels deep: with 2, Model/encoder is one row.\n"}
/* clang-format on */

/* This is for a command whose --all lists every row, and so unfolds. Unless its JSON and CSV have a
 * list that takes a depth, it refuses --depth with those: it returns false after a message. */
bool folding_settle(const struct options *options, bool data_takes_depth);
