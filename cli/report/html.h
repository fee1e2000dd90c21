/* Puts the page's files, the chart library and the data into one HTML file. */
#ifndef CLI_REPORT_HTML_H
#define CLI_REPORT_HTML_H

#include "cli/format/json.h"
#include "profile/base/error.h"

/* JSON that no name can break out of when it stands in a script element. The caller frees it. */
char *html_script_text(const cJSON *data);

/* Of the file that html_write() would make. */
int64_t html_size(const cJSON *data);

int html_write(const char *path, const cJSON *data, struct error *error);

/* Whether the file is a page as html_write() made it, and has not been edited. */
bool html_is_report(const char *path);

const char *html_chart_licence(void);

#endif
