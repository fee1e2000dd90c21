#include "tests/hardware/probes/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void fact(const char *name, int64_t value)
{
    printf("fact %s %" PRId64 "\n", name, value);
    fflush(stdout);
}

void fact_text(const char *name, const char *value)
{
    flockfile(stdout);
    printf("fact %s \"", name);
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        printf(*c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    puts("\"");
    fflush(stdout);
    funlockfile(stdout);
}

void give_up(const char *action, const char *cause)
{
    fprintf(stderr, "cupti-probe: %s: %s\n", action, cause);
    /* No exit handlers: this may be inside cuInit. */
    _Exit(EXIT_FAILURE);
}

void require_success(int result, const char *function)
{
    if (!result)
        return;
    char cause[32];
    snprintf(cause, sizeof(cause), "error %d", result);
    give_up(function, cause);
}
