/* Makes the data behind each section of the page, with one file for each section.
 *
 * report.c fills in a sheet for a process and asks each section for its JSON. If the result is too
 * large it asks again with more `halvings`, so each section bounds its lists with sheet_limit().
 * Times are nanoseconds from the start of their step. The scripts in page/ read this data. */
#pragma once

#include "cli/format/json.h"
#include "profile/analysis/efficiency/efficiency.h"
#include "profile/analysis/findings/findings.h"
#include "profile/base/map.h"

/* A sheet is one process while its data is being made. */
struct sheet {
    const struct profile *profile;
    struct model *model;     /* It is NULL unless the input is tfprof's. */
    const char *step_marker; /* It is NULL unless the user gave one. */
    /* It returns the path from the run folder to a step's timeline, for the caller to free, or
     * NULL. */
    char *(*find_timeline)(const struct profile *profile, const struct detail *step);
    bool delays_exit; /* It is for the report that a run leaves. */
    int halvings;     /* The limits on its lists have been halved so many times. */
    cJSON *names;     /* Memory refers to these names by index. */
    struct map named; /* It maps a string id to that index. */
};

static inline int64_t sheet_limit(const struct sheet *sheet, int64_t full, int64_t least)
{
    return MAX(full >> sheet->halvings, least);
}

/* This stands for "parameters", which need not be among a profile's strings. */
#define PARAMETERS_NAME NONE

/* Returns the index of a name in `names`, and adds the name if it is new. */
int64_t sheet_name(struct sheet *sheet, string_id name);

/* Adds what `print(out, ...)` writes as a string, so that the page and the terminal agree. */
#define ADD_PRINTED(object, key, print, ...)                                                       \
    do {                                                                                           \
        char *text_;                                                                               \
        size_t size_;                                                                              \
        FILE *out_ = must_have(open_memstream(&text_, &size_));                                    \
        print(out_, __VA_ARGS__);                                                                  \
        fclose(out_);                                                                              \
        cJSON_AddStringToObject(object, key, text_);                                               \
        free(text_);                                                                               \
    } while (0)

/* Turns an object into an array of its values, and frees it. Its keys go to `keys`, unless that is
 * NULL. */
cJSON *section_values_of(cJSON *object, cJSON *keys);

cJSON *section_efficiency(const struct sheet *sheet, const struct efficiency *efficiency);
cJSON *section_steps(const struct sheet *sheet);
cJSON *section_memory(struct sheet *sheet);
cJSON *section_health(const struct sheet *sheet); /* NULL without readings */
cJSON *section_tables(const struct sheet *sheet);

/* This section keeps to `room` bytes by itself. `process` is as in struct finding. */
cJSON *section_timelines(const struct sheet *sheet, const struct findings *findings,
                         int64_t process, int64_t room);

/* This section is about the whole run, and not one process. */
cJSON *section_ranks(const struct ranks *ranks);
