#include "cli/render/text.h"

#include "cli/render/characters.h"
#include "cli/render/fitting.h"
#include "profile/profile.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define MINUTE_NS INT64_C(60000000000)

enum {
    LONGEST_LINE = 8192,
    HANGING_INDENT = 2
};

static __attribute__((format(printf, 1, 2))) struct short_text format_short(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

static struct short_text scaled(int64_t amount, const char *const *units)
{
    double value = (double)amount;
    int unit = 0;
    for (; units[unit + 1] && (value >= 999.995 || value <= -999.995); unit++)
        value /= 1000;
    return format_short("%.*f %s", unit ? 2 : 0, value, units[unit]);
}

struct short_text text_time(int64_t nanoseconds)
{
    double minutes = (double)nanoseconds / MINUTE_NS;
    if (fabs(minutes) >= 120)
        return format_short("%.2f h", minutes / 60);
    if (fabs(minutes) >= 10)
        return format_short("%.1f min", minutes);
    return nanoseconds ? scaled(nanoseconds, (const char *[]){"ns", "us", "ms", "s", NULL})
                       : format_short("0");
}

struct short_text text_micros(int64_t nanoseconds)
{
    return format_short("%" PRId64 ".%03d", nanoseconds / 1000, (int)(nanoseconds % 1000));
}

struct short_text text_bytes(int64_t bytes)
{
    return bytes ? scaled(bytes, (const char *[]){"B", "KB", "MB", "GB", "TB", NULL})
                 : format_short("0");
}

struct short_text text_count(int64_t count)
{
    return format_short("%" PRId64, count);
}

struct short_text text_large_count(int64_t count)
{
    return count < 1000 ? text_count(count)
                        : scaled(count, (const char *[]){"", "k", "M", "G", "T", "P", NULL});
}

struct short_text text_percent(int64_t part, int64_t whole)
{
    return whole > 0 ? format_short("%.1f%%", 100.0 * (double)part / (double)whole)
                     : format_short("-");
}

struct short_text text_device(int64_t device)
{
    return device == HOST_DEVICE ? format_short("cpu:0") : format_short("gpu:%" PRId64, device);
}

struct label text_label(const char *format, ...)
{
    struct label label;
    va_list arguments;
    va_start(arguments, format);
    size_t length = vsnprintf(label.text, sizeof(label.text), format, arguments);
    va_end(arguments);
    /* Not in the middle of a character. */
    char *last = label.text + sizeof(label.text) - 2;
    if (length >= sizeof(label.text)) {
        while (last > label.text && (*last & 0xc0) == 0x80)
            last--;
        *last = '\0';
    }
    return label;
}

struct label text_place(const char *node, const char *source, const char *note)
{
    return *source ? text_label("%s (%s%s)", node, basename(source), note) : text_label("%s", node);
}

char *text_ranges(const int64_t *numbers, size_t longest)
{
    char *text = must_format("%s", "");
    for (int64_t first = 0, last = 0; first < arrlen(numbers); first = ++last) {
        if (strlen(text) > longest) {
            must_append(&text, ", ...");
            break;
        }
        while (last + 1 < arrlen(numbers) &&
               (uint64_t)numbers[last + 1] - (uint64_t)numbers[last] <= 1)
            last++;
        must_append(&text, "%s%" PRId64, first ? ", " : "", numbers[first]);
        if (numbers[last] != numbers[first])
            must_append(&text, "-%" PRId64, numbers[last]);
    }
    return text;
}

void text_make_safe(char *text)
{
    char *out = text;
    while (*text) {
        struct character character = character_at(text);
        bool is_safe = character_is_safe(character);
        for (int i = 0; i < (is_safe ? character.length : 1); i++)
            *out++ = (char)(is_safe ? text[i] : '?');
        text += character.length;
    }
    *out = '\0';
}

static __attribute__((format(printf, 4, 0))) void
print_line(FILE *out, enum style style, int column, const char *format, va_list arguments)
{
    char line[LONGEST_LINE];
    vsnprintf(line, sizeof(line), format, arguments);
    text_make_safe(line);
    terminal_begin_style(out, style);
    fit_wrapped(out, line, column, column ? column : (int)strspn(line, " ") + HANGING_INDENT,
                terminal_width(out));
    terminal_end_style(out, style);
    fputc('\n', out);
}

void text_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(out, STYLE_PLAIN, 0, format, arguments);
    va_end(arguments);
}

void text_styled_line(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(out, style, 0, format, arguments);
    va_end(arguments);
}

void text_title(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputc('\n', out);
    print_line(out, STYLE_STRONG, 0, format, arguments);
    va_end(arguments);
}

void text_item(FILE *out, enum style style, const char *lead, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    terminal_print(out, style, lead);
    print_line(out, STYLE_PLAIN, characters_width(lead, NULL), format, arguments);
    va_end(arguments);
}
