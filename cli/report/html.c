#include "cli/report/html.h"

#include "cli/exporters/output.h"
#include "profile/base/containers.h"

#include <fcntl.h>
#include <unistd.h>

/* The build makes these of the chart library's files and those in page/. */
extern const char report_head[], report_style[], report_body[], report_chart_library[],
    report_chart_licence[], report_script[];

/* NULL stands for the data. */
static const char *const pieces[] = {
    report_head,
    "<style>\n",
    report_style,
    "</style>\n",
    report_body,
    "<script id=\"data\" type=\"application/json\">",
    NULL,
    "</script>\n<script>\n",
    report_chart_library,
    "\n</script>\n<script>\n'use strict';\n",
    report_script,
    "</script>\n",
};

char *html_script_text(const cJSON *data)
{
    char *plain = json_to_line(cJSON_Duplicate(data, true));
    size_t size = 1;
    for (const char *c = plain; *c; c++)
        size += *c == '<' ? strlen("\\u003c") : 1;
    char *text = must_malloc(size), *end = text;
    for (const char *c = plain; *c; c++) {
        if (*c == '<')
            end = stpcpy(end, "\\u003c");
        else
            *end++ = *c;
    }
    *end = '\0';
    free(plain);
    return text;
}

int64_t html_size(const cJSON *data)
{
    char *text = html_script_text(data);
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        size += strlen(pieces[i] ? pieces[i] : text);
    free(text);
    return (int64_t)size;
}

int html_write(const char *path, const cJSON *data, struct error *error)
{
    struct output output;
    int status = output_open(&output, path, error);
    if (status)
        return status;
    char *text = html_script_text(data);
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        const char *piece = pieces[i] ? pieces[i] : text;
        output_write(&output, piece, strlen(piece));
    }
    free(text);
    return output_close(&output, error);
}

bool html_is_report(const char *path)
{
    size_t size = strlen(report_head);
    char *start = must_calloc(size + 1, 1);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    bool is_so = fd >= 0 && read(fd, start, size) > 0 && strcmp(start, report_head) == 0;
    if (fd >= 0)
        close(fd);
    free(start);
    return is_so;
}

const char *html_chart_licence(void)
{
    return report_chart_licence;
}
