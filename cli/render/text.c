#include "cli/render/text.h"

#include "profile/profile.h"

#include <inttypes.h>
#include <stdarg.h>

static __attribute__((format(printf, 1, 2))) struct short_text format_short(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

static struct short_text scaled(int64_t amount, const char *const units[4])
{
    double value = (double)amount;
    int unit = 0;
    for (; unit < 3 && (value >= 999.995 || value <= -999.995); unit++)
        value /= 1000;
    return format_short("%.*f %s", unit ? 2 : 0, value, units[unit]);
}

struct short_text text_time(int64_t nanoseconds)
{
    return nanoseconds ? scaled(nanoseconds, (const char *[]){"ns", "us", "ms", "s"})
                       : format_short("0");
}

struct short_text text_bytes(int64_t bytes)
{
    return bytes ? scaled(bytes, (const char *[]){"B", "KB", "MB", "GB"}) : format_short("0");
}

struct short_text text_count(int64_t count)
{
    return format_short("%" PRId64, count);
}

struct short_text text_large_count(int64_t count)
{
    return count < 1000 ? text_count(count) : scaled(count, (const char *[]){"", "k", "M", "G"});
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
    /* JSON must not get half a character. */
    for (size_t end = sizeof(label.text) - 1;
         length >= sizeof(label.text) && end && (unsigned char)label.text[end - 1] >= 0x80;)
        label.text[--end] = '\0';
    return label;
}

struct label text_place(const char *node, const char *source, const char *note)
{
    return *source ? text_label("%s (%s%s)", node, basename(source), note) : text_label("%s", node);
}

void text_make_safe(char *text)
{
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            *c = '?';
        else if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* U+0080 to U+009F */
            c[0] = c[1] = '?';
    }
}

void text_line(FILE *out, const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_make_safe(line);
    fprintf(out, "%s\n", line);
}
