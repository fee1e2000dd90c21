#include "cli/report/html.h"

#include "cli/format/output.h"
#include "profile/base/containers.h"
#include "profile/base/labels.h"

#include <sys/stat.h>

/* The seal is the page's last line. It has the checksum of all before it. */
#define SEAL_START "<!-- steptape "
#define SEAL_FORMAT SEAL_START "%08lx -->\n"
#define TITLE "<title>steptape report</title>"
#define LAST_PIECE "</script>\n"

enum {
    SEAL_LENGTH = sizeof(SEAL_START "12345678 -->\n") - 1,
    LARGEST_PAGE = 64 << 20,
};

/* The build makes these of the chart library's files and those in page/. */
extern const char report_head[], report_style[], report_body[], report_chart_library[],
    report_script[];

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
    LAST_PIECE,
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
    size_t size = SEAL_LENGTH;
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
    unsigned long checksum = 0;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        const char *piece = pieces[i] ? pieces[i] : text;
        fputs(piece, output.stream);
        checksum = crc32_z(checksum, (const unsigned char *)piece, strlen(piece));
    }
    fprintf(output.stream, SEAL_FORMAT, checksum);
    free(text);
    return output_close(&output, error);
}

static bool is_unedited(const char *page, size_t size)
{
    if (size < SEAL_LENGTH || !strstr(page, TITLE))
        return false;
    /* The first release wrote no seal. */
    if (!strstr(page, SEAL_START))
        return strcmp(page + size - strlen(LAST_PIECE), LAST_PIECE) == 0;
    unsigned long checksum = crc32_z(0, (const unsigned char *)page, size - SEAL_LENGTH);
    return strcmp(page + size - SEAL_LENGTH, text_label(SEAL_FORMAT, checksum).text) == 0;
}

bool html_is_report(const char *path)
{
    struct stat file;
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > LARGEST_PAGE)
        return false;
    char *page = must_calloc(file.st_size + 1, 1);
    FILE *in = fopen(path, "re");
    bool is_so = in && is_unedited(page, fread(page, 1, file.st_size, in));
    if (in)
        fclose(in);
    free(page);
    return is_so;
}
