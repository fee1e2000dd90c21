/* The data behind each section of the page. Times are nanoseconds, from the start of their step. */
#ifndef CLI_REPORT_SECTIONS_H
#define CLI_REPORT_SECTIONS_H

#include "cli/format/json.h"
#include "cli/report/report.h"

/* One process while its data is made. */
struct sheet {
    const struct report *report;
    const struct profile *profile;
    struct model *model;     /* It is NULL unless the input is tfprof's. */
    const char *step_marker; /* It is NULL unless the user gave one. */
    int halvings;            /* of its detail */
    cJSON *names;            /* that strips and memory refer to by index */
    struct map named;        /* those indexes, by string id */
};

static inline int64_t sheet_limit(const struct sheet *sheet, int64_t full, int64_t least)
{
    return MAX(full >> sheet->halvings, least);
}

int64_t sheet_name(struct sheet *sheet, string_id name);

/* Takes what the terminal's printers write, so that both say the same. */
struct transcript {
    FILE *out;
    char *text;
    size_t size;
};

void transcript_open(struct transcript *transcript);
void transcript_close_into(struct transcript *transcript, cJSON *object, const char *key);

cJSON *section_steps(const struct sheet *sheet);
cJSON *section_memory(struct sheet *sheet);
cJSON *section_tables(const struct sheet *sheet);
cJSON *section_kept_steps(struct sheet *sheet);

/* Of the whole run. */
cJSON *section_ranks(const struct ranks *ranks);

#endif
