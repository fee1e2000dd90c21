/* Parses decimal numbers, such as 1.5e3, into integers exactly. strtod() will not do, because a
 * double cannot hold a 19-digit time. The text needs no terminator. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives the number times 10^shift, rounded half to even. Returns false if the text is no number or
 * the result does not fit. */
bool decimal_parse(const char *text, size_t length, int shift, int64_t *value);

/* Checks only the syntax, so the number may be of any size. */
bool decimal_is_number(const char *text, size_t length);
