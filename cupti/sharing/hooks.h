/* Takes the job's calls of CUPTI to client.c: by exporting CUPTI's symbols, for a profiler that
 * links to it, and by answering dlsym, for one that loads it.
 *
 * The driver serves only the first copy of CUPTI that subscribes, even after cuptiFinalize. So once
 * ours has, calls of any other copy, such as the one that Triton brings, go to ours. */
#pragma once

/* A function that serves calls of `symbol`, which some library defines at `original`. */
void *hooks_wrap(const char *symbol, void *original);
