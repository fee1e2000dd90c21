#include "cli/render/table.h"

#include "cli/render/text.h"
#include "profile/base/containers.h"

#include <sys/ioctl.h>

enum {
    GAP = 2,
    NARROWEST_NAME = 24,
    WIDTH_IN_A_PIPE = 160
};

void table_start_row(struct table *table)
{
    arrput(table->rows, NULL);
}

void table_add(struct table *table, const char *text)
{
    char *cell = must_format("%s", text);
    text_make_safe(cell);
    arrput(arrlast(table->rows), cell);
}

void table_add_row(struct table *table, const char *const *texts)
{
    table_start_row(table);
    while (*texts)
        table_add(table, *texts++);
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

static const char *skip_characters(const char *text, int count)
{
    for (; count > 0 && *text; count--) {
        do
            text++;
        while (!starts_character(*text));
    }
    return text;
}

static void print_name(FILE *out, const char *name, int room)
{
    int count = character_count(name), head = (room - 3) / 2, tail = room - 3 - head;
    if (count <= room)
        fputs(name, out);
    else
        fprintf(out, "%.*s...%s", (int)(skip_characters(name, head) - name), name,
                skip_characters(name, count - tail));
}

static int window_width(FILE *out)
{
    struct winsize window;
    return ioctl(fileno(out), TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
                                                                         : WIDTH_IN_A_PIPE;
}

void table_print(struct table *table, FILE *out)
{
    int *widths = NULL, window = window_width(out);
    array_for_each (row, table->rows) {
        for (int64_t i = 0; i < arrlen(*row); i++) {
            int *width = array_at(widths, i), count = character_count((*row)[i]);
            *width = MAX(*width, count);
        }
    }
    array_for_each (row, table->rows) {
        for (int i = 0, used = 0; i < arrlen(*row); used += GAP + widths[i++]) {
            const char *cell = (*row)[i];
            bool is_name = table->ends_with_name && i == arrlen(widths) - 1;
            fprintf(out, "%*s", GAP + (is_name ? 0 : widths[i] - character_count(cell)), "");
            print_name(out, cell, is_name ? MAX(window - used - GAP, NARROWEST_NAME) : widths[i]);
            free((*row)[i]);
        }
        fputc('\n', out);
        arrfree(*row);
    }
    arrfree(table->rows);
    arrfree(widths);
}
