/* These print the results of tfprof's three checkers on stdout, or add them to JSON. The CSV has
 * only the most expensive scopes, ops and code. */
#pragma once

#include "cli/format/json.h"
#include "tfprof/checkers.h"

void checks_print(const struct checks *checks);
void checks_print_csv(const struct checks *checks);
void checks_add_json(cJSON *document, const struct checks *checks);
