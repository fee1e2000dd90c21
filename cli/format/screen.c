#include "cli/format/screen.h"

#include "cli/format/fitting.h"
#include "profile/base/containers.h"
#include "tape/wrapping.h"

struct screen_part {
    FILE *stream;
    char *text;
    size_t size;
    int turn, most_rows;
};

FILE *screen_add(struct screen *screen, int turn, int most_rows)
{
    struct screen_part *part = must_malloc(sizeof(*part));
    *part = (struct screen_part){.turn = turn, .most_rows = most_rows};
    part->stream = must_have(open_memstream(&part->text, &part->size));
    arrput(screen->parts, part);
    return part->stream;
}

static int rows_of(const char *text)
{
    return tape_wrap(text, SCREEN_COLUMNS, NULL, 0);
}

/* A line that ends with a colon means nothing without the next. */
static bool ends_statement(const char *end)
{
    return *end == '\n' ? end[-1] != ':' : end[-1] == '.';
}

/* Returns the longest start of the text that fits and ends with a line or a sentence, or NULL. */
static char *first_statements(const char *text, int rows)
{
    char *longest = NULL;
    for (const char *end = text; *end;) {
        end = tape_end_of_word(end + strspn(end, " \n"));
        if (!*end || !ends_statement(end))
            continue;
        char *start = must_format("%.*s ...\n", (int)(end - text), text);
        if (rows_of(start) > rows) {
            free(start);
            break;
        }
        free(longest);
        longest = start;
    }
    return longest;
}

/* What makes a sentence too long is a name in its middle, and a place ends with its source line. */
static char *shortened_first_line(const char *text, int rows)
{
    char *line = must_format("%.*s", (int)strcspn(text, "\n"), text), *shortened = NULL;
    for (int room = rows * SCREEN_COLUMNS; !shortened || rows_of(shortened) > rows; room--) {
        size_t size;
        free(shortened);
        FILE *out = must_have(open_memstream(&shortened, &size));
        fit_shortened(out, line, room);
        fputc('\n', out);
        fclose(out);
    }
    free(line);
    return shortened;
}

/* Returns the rows that the part then takes. */
static int fit_part(struct screen_part *part, int rows_left)
{
    int rows = part->most_rows ? MIN(part->most_rows, rows_left) : rows_left;
    if (rows_of(part->text) <= rows)
        return rows_of(part->text);
    char *cut = part->most_rows ? first_statements(part->text, rows) : NULL;
    if (!cut && part->most_rows && rows == part->most_rows)
        cut = shortened_first_line(part->text, rows);
    free(part->text);
    part->text = cut ?: must_format("%s", "");
    return rows_of(part->text);
}

void screen_finish(struct screen *screen, FILE *out, int rows)
{
    int last_turn = 0;
    array_for_each (part, screen->parts) {
        fclose((*part)->stream);
        last_turn = MAX(last_turn, (*part)->turn);
    }
    for (int turn = 0; turn <= last_turn; turn++) {
        array_for_each (part, screen->parts)
            rows -= (*part)->turn == turn ? fit_part(*part, rows) : 0;
    }
    array_for_each (part, screen->parts) {
        fputs((*part)->text, out);
        free((*part)->text);
        free(*part);
    }
    arrfree(screen->parts);
}
