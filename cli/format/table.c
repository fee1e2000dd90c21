#include "cli/format/table.h"

#include "cli/format/characters.h"
#include "cli/format/common_prefix.h"
#include "cli/format/fitting.h"
#include "cli/format/text.h"
#include "profile/analysis/folding.h"
#include "profile/base/containers.h"
#include "profile/base/strings.h"

enum {
    GAP = 2,
    NARROWEST_NAME = 24,
    NARROWEST_REMARK = 44,
    NARROWEST_WRAPPED = 50,
    REMARK_INDENT = 6,
    WIDTH_IN_A_PIPE = 160
};

struct layout {
    const struct table *table;
    int window;
    int *widths;
    int name; /* This is the column that holds the name, or -1. */
    /* These are the shortened names that would stand for several names, in a room of this width. */
    struct strings ambiguous;
    int ambiguous_room;
};

/* One pass over the rows either measures them or prints one part of the table. */
struct table_pass {
    struct layout *layout;
    FILE *out; /* It is NULL while measuring. */
    int first, end;
    int64_t rows;
    bool follows_row; /* The row before was not empty. */
};

/* The room includes the gap before the column. */
static int least_room(const struct layout *layout, int column)
{
    if (column != layout->name)
        return GAP + layout->widths[column];
    return layout->table->name_is_remark || layout->table->wraps_name
               ? 0
               : GAP + MIN(layout->widths[column], NARROWEST_NAME);
}

static bool is_key(const struct layout *layout, int column)
{
    int keys = layout->table->key_columns;
    return keys ? column < keys : column == layout->name - layout->table->name_is_remark;
}

static bool is_companion(const struct layout *layout, int column)
{
    return column < 64 && layout->table->companions >> column & 1;
}

/* Returns the column after a part that starts at `first`. A part has the keys and as many other
 * columns as fit the room, but at least one. */
static int end_of_part(const struct layout *layout, int first, int room)
{
    int count = (int)arrlen(layout->widths), end = first;
    for (int i = 0; i < count; i++)
        room -= is_key(layout, i) ? least_room(layout, i) : 0;
    for (int own = 0, last_start = 0; end < count; end++) {
        if (is_key(layout, end) || !least_room(layout, end))
            continue;
        if (own++ && !is_companion(layout, end))
            last_start = end;
        room -= least_room(layout, end);
        if (room < 0 && last_start)
            return last_start;
    }
    return end;
}

static int count_parts(const struct layout *layout, int room)
{
    int parts = 0;
    for (int first = 0; first < arrlen(layout->widths); first = end_of_part(layout, first, room))
        parts++;
    return parts;
}

/* Returns the least room that needs no more parts than the window does. The parts are then of even
 * width, which leaves more for names. */
static int room_for_parts(const struct layout *layout)
{
    int room = layout->window, parts = count_parts(layout, room);
    while (parts > 1 && room > 1 && count_parts(layout, room - 1) == parts)
        room--;
    return room;
}

/* The caller frees the result. */
static char *shortened(const char *name, int room)
{
    char *text;
    size_t size;
    FILE *out = must_have(open_memstream(&text, &size));
    fit_path(out, name, room);
    fclose(out);
    return text;
}

static void find_ambiguous_names(struct layout *layout, int room)
{
    struct strings names = {0}, short_names = {0};
    strings_free(&layout->ambiguous);
    layout->ambiguous = (struct strings){0};
    layout->ambiguous_room = room;
    array_for_each (row, layout->table->rows) {
        if (arrlen(*row) <= layout->name || strings_find(&names, (*row)[layout->name]))
            continue;
        strings_add_text(&names, (*row)[layout->name]);
        char *text = shortened((*row)[layout->name], room);
        strings_add_text(strings_find(&short_names, text) ? &layout->ambiguous : &short_names,
                         text);
        free(text);
    }
    strings_free(&names);
    strings_free(&short_names);
}

/* Whether the name, once shortened, would read like that of another row. A remark names no row, and
 * a table that is too long to hold cannot be searched. */
static bool is_ambiguous(struct layout *layout, const char *name, int room)
{
    if (characters_width(name, NULL) <= room || layout->table->name_is_remark ||
        layout->table->add_rows)
        return false;
    if (layout->ambiguous_room != room)
        find_ambiguous_names(layout, room);
    char *text = shortened(name, room);
    bool found = strings_find(&layout->ambiguous, text);
    free(text);
    return found;
}

static int room_from(FILE *out, const struct layout *layout, int start)
{
    return terminal_width(out) ? layout->window - start
                               : MAX(layout->window - start, NARROWEST_NAME);
}

/* `start` is where the name begins, and `printed` how far the line has come. A name goes below its
 * row sooner than lose its op or source, and is printed whole sooner than read like another. */
static void print_name(FILE *out, struct layout *layout, const char *name, int start, int printed)
{
    int room = layout->window - start, for_source = fit_room_for_source(name);
    /* A remark starts with words of its own, which must stay too. */
    if (for_source && layout->table->name_is_remark)
        for_source = characters_width(name, NULL);
    bool wraps =
        layout->table->wraps_name || is_ambiguous(layout, name, room_from(out, layout, start));
    if (layout->table->name_is_remark &&
        room < MAX(MIN(layout->widths[layout->name], NARROWEST_REMARK), for_source)) {
        int under_its_subject = start - layout->widths[layout->name - 1];
        start = for_source
                    ? REMARK_INDENT
                    : MAX(MIN(under_its_subject, layout->window - NARROWEST_REMARK), REMARK_INDENT);
        fputc('\n', out);
        printed = 0;
    } else if (room < (wraps ? MIN(characters_width(name, NULL), NARROWEST_WRAPPED) : for_source)) {
        start = REMARK_INDENT;
        fputc('\n', out);
        printed = 0;
    }
    fprintf(out, "%*s", start - printed, "");
    room = room_from(out, layout, start);
    if (wraps || room < for_source)
        fit_broken(out, name, start, room);
    else
        fit_path(out, name, room);
}

static void print_row(FILE *out, struct layout *layout, char **row, int first, int end)
{
    for (int i = 0, used = 0, printed = 0; i < arrlen(row); i++) {
        if (!is_key(layout, i) && (i < first || i >= end))
            continue;
        int start = used + GAP, width = MIN(characters_width(row[i], NULL), layout->widths[i]);
        used = start + layout->widths[i];
        if (i == layout->name && *row[i]) {
            print_name(out, layout, row[i], start, printed);
        } else if (*row[i]) {
            bool is_left = layout->table->name_is_remark && i == layout->name - 1;
            start = is_left ? start : used - width;
            fprintf(out, "%*s", start - printed, "");
            printed = start + fit_shortened(out, row[i], layout->widths[i]);
        }
    }
}

static void pass_row(struct table_pass *pass, char **row)
{
    FILE *out = pass->out;
    if (!out) {
        for (int64_t i = 0; i < arrlen(row); i++) {
            int *width = array_at(pass->layout->widths, i), own = characters_width(row[i], NULL);
            *width = MAX(*width, own);
        }
        return;
    }
    if (!pass->rows++ && pass->first && row)
        fputc('\n', out);
    enum style style = row && !pass->follows_row ? STYLE_STRONG : STYLE_PLAIN;
    pass->follows_row = row != NULL;
    terminal_begin_style(out, style);
    print_row(out, pass->layout, row, pass->first, pass->end);
    terminal_end_style(out, style);
    fputc('\n', out);
}

static void empty(struct table *table)
{
    array_for_each (row, table->rows) {
        array_for_each (cell, *row)
            free(*cell);
        arrfree(*row);
    }
    arrfree(table->rows);
}

void table_start_row(struct table *table)
{
    if (table->pass) {
        array_for_each (row, table->rows)
            pass_row(table->pass, *row);
        empty(table);
    }
    arrput(table->rows, NULL);
}

void table_take(struct table *table, char *text)
{
    text_make_safe(text);
    arrput(arrlast(table->rows), text);
}

void table_add(struct table *table, const char *text)
{
    table_take(table, must_format("%s", text));
}

void table_add_companion(struct table *table, const char *text)
{
    table->companions |= UINT64_C(1) << arrlen(arrlast(table->rows)) % 64;
    table_add(table, text);
}

void table_add_optional(struct table *table, const char *text)
{
    table->optional |= UINT64_C(1) << arrlen(arrlast(table->rows)) % 64;
    table_add(table, text);
}

void table_add_row(struct table *table, const char *const *texts)
{
    table_start_row(table);
    while (*texts)
        table_add(table, *texts++);
}

static void run_pass(struct table *table, struct table_pass pass)
{
    table->pass = &pass;
    if (table->add_rows)
        table->add_rows(table, table->subject);
    array_for_each (row, table->rows)
        pass_row(&pass, *row);
    if (table->add_rows)
        empty(table);
    table->pass = NULL;
}

static void print_prefix(FILE *out, const char *prefix, int window)
{
    int used = fprintf(out, "%*s" PREFIX_SIGN " is ", GAP, "");
    fit_shortened(out, prefix, window ? MAX(window - used, 0) : INT32_MAX);
    fputc('\n', out);
}

static void drop_empty_columns(struct table *table)
{
    for (int column = 63; column >= 0; column--) {
        if (!(table->optional >> column & 1) ||
            array_find(row, table->rows, row > table->rows && strcmp((*row)[column], "-") != 0))
            continue;
        array_for_each (row, table->rows) {
            free((*row)[column]);
            arrdel(*row, column);
        }
    }
    table->optional = 0;
}

void table_print(struct table *table, FILE *out)
{
    drop_empty_columns(table);
    char *prefix =
        table->has_paths && !chosen_folding.is_unfolded ? common_prefix_take(table->rows) : NULL;
    int window = terminal_width(out);
    struct layout layout = {table, window ? window : WIDTH_IN_A_PIPE, .name = -1};
    run_pass(table, (struct table_pass){.layout = &layout});
    int count = (int)arrlen(layout.widths);
    if (table->ends_with_name)
        layout.name = count - 1;
    /* Other columns can hold names too, such as devices and op types. */
    for (int i = 0; window && i < count; i++) {
        if (i != layout.name && !table->name_is_remark)
            layout.widths[i] = MIN(layout.widths[i], MAX(window / 2, NARROWEST_NAME));
    }
    int room = window ? room_for_parts(&layout) : INT32_MAX;
    for (int first = 0, end; first < count; first = end) {
        end = end_of_part(&layout, first, room);
        run_pass(table, (struct table_pass){&layout, out, first, .end = end});
    }
    if (prefix)
        print_prefix(out, prefix, window);
    free(prefix);
    empty(table);
    arrfree(layout.widths);
    strings_free(&layout.ambiguous);
}
