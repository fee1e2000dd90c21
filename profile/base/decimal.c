#include "profile/base/decimal.h"

enum {
    MAX_EXPONENT = 1000,
    UNSIGNED_DIGITS = 19 /* so many always fit in 64 bits */
};

static const char *skip_digits(const char *text, const char *end)
{
    while (text < end && *text >= '0' && *text <= '9')
        text++;
    return text;
}

static bool parse_exponent(const char *text, const char *end, int *exponent)
{
    *exponent = 0;
    if (text == end)
        return true;
    if (*text != 'e' && *text != 'E')
        return false;
    bool is_negative = ++text < end && *text == '-';
    text += text < end && (*text == '-' || *text == '+');
    if (text == end || skip_digits(text, end) != end)
        return false;
    for (; text < end && *exponent < MAX_EXPONENT; text++)
        *exponent = *exponent * 10 + (*text - '0');
    *exponent = is_negative ? -*exponent : *exponent;
    return true;
}

static bool push_digit(int64_t *value, int digit)
{
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit, value);
}

/* Most of a trace's numbers are digits alone, which need one pass and one check of the range. */
static bool parse_digits(const char *text, size_t length, int shift, int64_t *value)
{
    if (!length || shift < 0 || length + shift > UNSIGNED_DIGITS)
        return false;
    uint64_t result = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        result = result * 10 + (text[i] - '0');
    }
    for (int i = 0; i < shift; i++)
        result *= 10;
    if (result > INT64_MAX)
        return false;
    *value = (int64_t)result;
    return true;
}

/* Takes a number without its sign, and finds the ends of its whole digits and of all its digits. */
static bool split(const char *text, const char *end, const char **point, const char **digits_end,
                  int *exponent)
{
    *point = skip_digits(text, end);
    *digits_end = *point < end && **point == '.' ? skip_digits(*point + 1, end) : *point;
    return *point != text && parse_exponent(*digits_end, end, exponent);
}

bool decimal_is_number(const char *text, size_t length)
{
    const char *point, *digits_end;
    int exponent;
    return split(text + (length && *text == '-'), text + length, &point, &digits_end, &exponent);
}

bool decimal_parse(const char *text, size_t length, int shift, int64_t *value)
{
    if (parse_digits(text, length, shift, value))
        return true;
    const char *end = text + length;
    bool is_negative = length && *text == '-';
    text += is_negative;
    const char *point, *digits_end;
    int exponent;
    if (!split(text, end, &point, &digits_end, &exponent))
        return false;

    int64_t result = 0, whole_digits = (point - text) + exponent + shift;
    int first_dropped = 0;
    bool more_dropped = false;
    for (; text < digits_end; text++) {
        if (text == point)
            continue;
        if (whole_digits > 0 && !push_digit(&result, *text - '0'))
            return false;
        if (whole_digits == 0)
            first_dropped = *text - '0';
        more_dropped |= whole_digits < 0 && *text != '0';
        whole_digits--;
    }
    for (; whole_digits > 0 && result; whole_digits--) {
        if (!push_digit(&result, 0))
            return false;
    }
    bool rounds_up = first_dropped > 5 || (first_dropped == 5 && (more_dropped || result % 2));
    if (__builtin_add_overflow(result, rounds_up, &result))
        return false;
    *value = is_negative ? -result : result;
    return true;
}
