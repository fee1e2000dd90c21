/* Shows what recording has cost the job. Another profiler's files have no such figure. */
#pragma once

#include "cli/format/json.h"
#include "profile/model/profile.h"

#include <stdio.h>

void own_cost_print(FILE *out, const struct profile *profile);
void own_cost_add_json(cJSON *process, const struct profile *profile);
