/* Takes the job's calls of CUPTI to client.c: by exporting CUPTI's symbols, for a profiler that
 * links to it, and by answering dlsym, for one that loads it. */
#pragma once

#include <stdbool.h>

bool hooks_have(const char *symbol);

/* A function that serves calls of `symbol`, which some copy of CUPTI defines at `original`. */
void *hooks_wrap(const char *symbol, void *original);
