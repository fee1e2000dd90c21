/* The step marker of a PROCESS record, which the agent and the reducer must read alike. */
#ifndef TAPE_MARKER_H
#define TAPE_MARKER_H

#include <regex.h>

/* As regcomp(), but refuses what could take glibc gigabytes or hours. */
int tape_compile_marker(regex_t *expression, const char *pattern);

#endif
