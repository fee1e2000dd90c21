/* Puts the page's files, the chart library and the data into one HTML file that needs nothing else.
 * The file ends with a checksum, by which html_is_report() tells whether it has been edited. */
#pragma once

#include "cli/format/json.h"
#include "profile/base/error.h"

/* Returns the data as JSON in which no name can end a script element. The caller frees it. */
char *html_script_text(const cJSON *data);

/* Returns the size of the file that html_write() would make. */
int64_t html_size(const cJSON *data);

int html_write(const char *path, const cJSON *data, struct error *error);

/* Whether the file is a page as html_write() made it, and has not been edited. */
bool html_is_report(const char *path);

/* The build makes this of the chart library's licence. */
extern const char report_chart_licence[];
