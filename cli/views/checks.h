/* The results of tfprof's three checkers. */
#ifndef CLI_VIEWS_CHECKS_H
#define CLI_VIEWS_CHECKS_H

#include "cli/format/json.h"
#include "tfprof/checkers.h"

/* On stdout. */
void checks_print(const struct checks *checks, bool is_tfprof);

void checks_add_json(cJSON *document, const struct checks *checks);

/* On stdout: the most expensive scopes, ops and code. */
void checks_print_csv(const struct checks *checks);

#endif
