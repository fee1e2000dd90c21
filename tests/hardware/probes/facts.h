/* What a probe saw, as lines of `fact NAME JSON`. Each is written at once, to survive a crash. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

void fact(const char *name, int64_t value);
void fact_text(const char *name, const char *value);

/* Ends the probe, which could not get as far as its question. */
_Noreturn void give_up(const char *action, const char *cause);

/* For CUDA's and CUPTI's results, where 0 is success. */
void require_success(int result, const char *function);
