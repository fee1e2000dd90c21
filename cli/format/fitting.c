#include "cli/format/fitting.h"

#include "cli/format/characters.h"
#include "profile/base/containers.h"
#include "tape/wrapping.h"

#include <ctype.h>

#define ELLIPSIS "..."

enum {
    HANGING_INDENT = 2,
    WIDEST_CHARACTER = 2,
    PATH_HEAD = 10, /* A shortened path keeps at least this many columns, as for "gradients/". */
};

/* Skips as much as fits, with the marks that combine with its last character. */
static const char *skip_columns(const char *text, int columns)
{
    while (*text) {
        struct character character = character_at(text);
        columns -= character_width(character);
        if (columns < 0)
            break;
        text += character.length;
    }
    return text;
}

int fit_shortened(FILE *out, const char *text, int room)
{
    int width = characters_width(text, NULL);
    if (width <= room) {
        fputs(text, out);
        return width;
    }
    /* An indent shows depth in a tree, but must leave room for the name. */
    int spaces = (int)strspn(text, " "), indent = MIN(spaces, room / 3);
    fprintf(out, "%*s", indent, "");
    text += spaces;
    width -= spaces;
    if (indent + width <= room) {
        fputs(text, out);
        return indent + width;
    }
    int left = MAX(room - indent - (int)strlen(ELLIPSIS), 0);
    const char *head_end = skip_columns(text, left / 2);
    int head = characters_width(text, head_end);
    const char *tail = skip_columns(text, width - (left - head));
    if (head + characters_width(tail, NULL) > left) /* the cut fell in a wide character */
        tail = skip_columns(tail, 2);
    fprintf(out, "%.*s" ELLIPSIS "%s", (int)(head_end - text), text, tail);
    return indent + head + (int)strlen(ELLIPSIS) + characters_width(tail, NULL);
}

void fit_path(FILE *out, const char *text, int room)
{
    int width = characters_width(text, NULL), left = room - (int)strlen(ELLIPSIS);
    const char *tail = width > room && left > PATH_HEAD && *text != ' '
                           ? strchr(skip_columns(text, width - (left - PATH_HEAD)), '/')
                           : NULL;
    if (!tail) {
        fit_shortened(out, text, room);
        return;
    }
    const char *head_end = skip_columns(text, left - characters_width(tail, NULL));
    const char *slash = memrchr(text, '/', head_end - text);
    fprintf(out, "%.*s" ELLIPSIS "%s", (int)((slash ? slash + 1 : head_end) - text), text, tail);
}

int fit_room_for_source(const char *text)
{
    const char *source = strrchr(text, '('), *colon = source ? strrchr(source, ':') : NULL;
    if (!colon || !isdigit((unsigned char)colon[1]))
        return 0;
    const char *op = memrchr(text, '/', source - text);
    int width = characters_width(text, NULL);
    return op ? MIN(width, PATH_HEAD + (int)strlen(ELLIPSIS) + characters_width(op, NULL)) : width;
}

void fit_wrapped(FILE *out, const char *text, int column, int indent, int width)
{
    if (!width) {
        fputs(text, out);
        return;
    }
    for (bool is_first = true; *text; is_first = false) {
        const char *word = text + strspn(text, " "), *end = tape_end_of_word(word);
        if (!is_first && column + characters_width(text, end) > width) {
            fprintf(out, "\n%*s", indent, "");
            column = indent;
            text = word;
        }
        fwrite(text, 1, end - text, out);
        column += characters_width(text, end);
        text = end;
    }
}

/* A list of sizes, as in "[4096, 768]", stays on one line. */
static const char *last_break(const char *text, const char *end)
{
    const char *found = NULL;
    int depth = 0;
    for (const char *c = text; c < end; c++) {
        depth += (*c == '[') - (*c == ']');
        if (*c == '/' || (c[1] == ' ' && depth <= 0))
            found = c + 1;
    }
    return found;
}

void fit_broken(FILE *out, const char *text, int indent, int room)
{
    for (int hanging = 0;; hanging = HANGING_INDENT) {
        const char *end = skip_columns(text, MAX(room - hanging, WIDEST_CHARACTER));
        end = *end ? last_break(text, end) ?: end : end;
        fwrite(text, 1, end - text, out);
        text = end + strspn(end, " ");
        if (!*text)
            return;
        fprintf(out, "\n%*s", indent + HANGING_INDENT, "");
    }
}
