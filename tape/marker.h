/* The step marker of a PROCESS record, which the agent and the reducer must read alike. */
#pragma once

#include <regex.h>

/* As regcomp(), but refuses what could take glibc gigabytes or hours. */
int tape_compile_marker(regex_t *expression, const char *pattern);
