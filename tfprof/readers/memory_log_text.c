#include "tfprof/readers/memory_log_text.h"

#include "profile/base/decimal.h"
#include "profile/inputs/io/input_limits.h"
#include "tfprof/readers/figure_checks.h"

#include <time.h>

#define DIGITS "0123456789"
#define SECOND_NS INT64_C(1000000000)

enum {
    LONGEST_PREFIX = 1024,
    LONGEST_RECORD = 1 << 20,
    CAPACITY = 4 * LONGEST_RECORD,
};

static int64_t count_lines(const char *from, const char *end)
{
    int64_t count = 0;
    for (; (from = memchr(from, '\n', end - from)); from++)
        count++;
    return count;
}

static void refill(struct memory_log_text *text)
{
    size_t behind = MIN(text->next - text->buffer, LONGEST_PREFIX);
    char *first = text->next - behind;
    size_t kept = text->end - first;
    text->lines_before_buffer += count_lines(text->buffer, first);
    text->buffer_offset += first - text->buffer;
    memmove(text->buffer, first, kept);
    size_t size = kept + input_stream_read(text->stream, text->buffer + kept, CAPACITY - kept);
    text->is_at_end = size < CAPACITY;
    text->next = text->buffer + behind;
    text->end = text->buffer + size;
    *text->end = '\0';
    input_stream_tell_progress(text->stream, &text->progress);
}

void memory_log_text_open(struct memory_log_text *text, const char *path, struct progress progress)
{
    *text = (struct memory_log_text){.stream = input_stream_open(path), .progress = progress};
    text->next = text->end = text->buffer = must_malloc(CAPACITY + 1);
}

bool memory_log_text_find(struct memory_log_text *text)
{
    size_t length = strlen(MEMORY_LOG_MARK);
    for (;; refill(text)) {
        char *mark = memmem(text->next, text->end - text->next, MEMORY_LOG_MARK, length);
        if (mark && (text->is_at_end || text->end - mark > LONGEST_RECORD)) {
            text->next = mark + length;
            return true;
        }
        text->next = mark ? mark : text->end - MIN(length, (size_t)(text->end - text->next));
        if (text->is_at_end ||
            text->buffer_offset + (text->next - text->buffer) - text->gap_start > INPUT_MAX_GAP)
            return false;
    }
}

/* "2026-12-25 03:02:26.680074:", "I1225 03:02:26.680074" or "I0000 00:00:1798167746.680074", with
 * anything before it. 0 if there is none, or if it has only whole seconds, which time nothing. */
static int64_t time_before(const char *line, const char *mark)
{
    for (const char *colon = line; (colon = memchr(colon, ':', mark - colon)); colon++) {
        struct tm date = {.tm_year = 70, .tm_mday = 1};
        const char *seconds = colon + strlen(":00:");
        int64_t ns;
        if (colon - line < 2 || !strptime(colon - 2, "%H:%M:", &date) ||
            !decimal_parse(seconds, strspn(seconds, DIGITS "."), 9, &ns) ||
            ns >= MODEL_MAX_MICROS * 1000)
            continue;
        if (seconds[strspn(seconds, DIGITS)] != '.')
            continue;
        struct tm dated = date;
        if ((colon - line >= 13 && strptime(colon - 13, "%Y-%m-%d %H", &dated)) ||
            (dated = date, colon - line >= 7 && strptime(colon - 7, "%m%d %H", &dated)))
            date = dated;
        return date.tm_year < 70 || date.tm_year > 140 ? 0 : timegm(&date) * SECOND_NS + ns;
    }
    return 0;
}

int64_t memory_log_text_time(const struct memory_log_text *text)
{
    const char *mark = text->next - strlen(MEMORY_LOG_MARK);
    const char *line = text->buffer + MAX(MAX(text->gap_start - text->buffer_offset, 0),
                                          mark - text->buffer - LONGEST_PREFIX);
    /* A progress bar ends its lines with a carriage return alone. */
    for (const char *ending = "\n\r"; *ending; ending++) {
        const char *found = memrchr(line, *ending, mark - line);
        line = found ? found + 1 : line;
    }
    return time_before(line, mark);
}

void memory_log_text_take(struct memory_log_text *text, size_t length)
{
    text->next += length;
    text->gap_start = text->buffer_offset + (text->next - text->buffer);
}

int64_t memory_log_text_line(const struct memory_log_text *text)
{
    return text->lines_before_buffer + count_lines(text->buffer, text->next) + 1;
}

void memory_log_text_close(struct memory_log_text *text)
{
    input_stream_close(text->stream);
    free(text->buffer);
}
