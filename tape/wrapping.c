#include "tape/wrapping.h"

#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    HANGING_INDENT = 2,
    WIDTH_IF_UNTOLD = 80,
};

static bool is_unit(const char *word)
{
    static const char *const units[] = {"ns", "us",    "ms",    "s",       "min",
                                        "h",  "B",     "KB",    "MB",      "GB",
                                        "TB", "GFLOP", "TFLOP", "GFLOP/s", "TFLOP/s"};
    size_t length = strcspn(word, " ,.;:)\n");
    for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
        if (strlen(units[i]) == length && strncmp(word, units[i], length) == 0)
            return true;
    }
    return false;
}

const char *tape_end_of_word(const char *word)
{
    const char *closer = *word == '`'                  ? word + 1 + strcspn(word + 1, "`\n")
                         : strncmp(word, "[-", 2) == 0 ? word + strcspn(word, "]\n")
                                                       : word;
    const char *end = *closer && *closer != '\n' ? closer : word;
    end += strcspn(end, " \n");
    bool has_unit =
        *end == ' ' && end > word && end[-1] >= '0' && end[-1] <= '9' && is_unit(end + 1);
    return has_unit ? end + 1 + strcspn(end + 1, " \n") : end;
}

int tape_terminal_width(int fd)
{
    struct winsize window;
    if (ioctl(fd, TIOCGWINSZ, &window) != 0)
        return 0;
    return window.ws_col ? window.ws_col : WIDTH_IF_UNTOLD;
}

/* Every wide character takes three or four bytes of UTF-8, so all of those count as two columns. */
static int most_columns(const char *text, const char *end)
{
    int columns = 0;
    for (; text < end; text++) {
        unsigned char byte = (unsigned char)*text;
        columns += byte >= 0xe0 ? 2 : byte < 0x80 || byte >= 0xc0;
    }
    return columns;
}

struct page {
    char *out;
    size_t room; /* with the terminator */
    int width, column, rows;
};

static void put(struct page *page, const char *text, const char *end)
{
    page->column += most_columns(text, end);
    for (; text < end && page->room > 1; page->room--)
        *page->out++ = *text++;
}

static void put_times(struct page *page, char character, int count)
{
    for (int i = 0; i < count; i++)
        put(page, &character, &character + 1);
}

/* The terminal itself breaks a word that is wider than it is. */
static void end_row(struct page *page, bool has_newline)
{
    page->rows += page->width && page->column ? (page->column - 1) / page->width + 1 : 1;
    put_times(page, '\n', has_newline);
    page->column = 0;
}

/* Returns the start of the next line. */
static const char *wrap_line(struct page *page, const char *text)
{
    bool may_break =
        page->width && strncmp(text, TAPE_NEXT_COMMAND, strlen(TAPE_NEXT_COMMAND)) != 0;
    int indent = (int)strspn(text, " ") + HANGING_INDENT;
    for (bool is_first = true; *text && *text != '\n'; is_first = false) {
        const char *word = text + strspn(text, " "), *end = tape_end_of_word(word);
        if (may_break && !is_first && page->column + most_columns(text, end) > page->width) {
            end_row(page, true);
            put_times(page, ' ', indent);
            text = word;
        }
        put(page, text, end);
        text = end;
    }
    end_row(page, *text);
    return *text ? text + 1 : text;
}

int tape_wrap(const char *text, int width, char *out, size_t size)
{
    struct page page = {out, size, .width = width};
    while (*text)
        text = wrap_line(&page, text);
    if (size)
        out[size - page.room] = '\0';
    return page.rows;
}
