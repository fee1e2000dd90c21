/* Who held one device's memory at moments through a step. */
#ifndef CLI_REPORT_MEMORY_COURSE_H
#define CLI_REPORT_MEMORY_COURSE_H

#include "cli/report/sections.h"

/* That are listed by name, at a snapshot or through a step. */
enum {
    MOST_HOLDERS = 2000,
    LEAST_HOLDERS = 10,
};

/* Each moment is a real one, and lists the holders whose bytes differ from the moment before. Where
 * there are too many, each stretch gives its highest and its last. NULL if there are none. */
cJSON *memory_course_json(struct sheet *sheet, const struct detail *step,
                          const struct memory *memory);

#endif
