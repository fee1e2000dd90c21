/* Makes the data for a chart of who held one device's memory through a step.
 *
 * Each moment in it is a real one, and lists the holders whose bytes differ from the moment before.
 * If there are too many, each stretch of the step gives only its highest moment and its last. */
#ifndef CLI_REPORT_MEMORY_COURSE_H
#define CLI_REPORT_MEMORY_COURSE_H

#include "cli/report/sections.h"

/* So many holders are listed by name, at a snapshot or through a step. */
enum {
    MOST_HOLDERS = 2000,
    LEAST_HOLDERS = 10,
};

/* Returns NULL if the step has no moments on that device. */
cJSON *memory_course_json(struct sheet *sheet, const struct detail *step,
                          const struct memory *memory);

#endif
