/* An error message for the user. A function that can fail takes a `struct error`, fills it in, and
 * returns a negative errno. Only the CLI prints it. */
#pragma once

struct error {
    char text[4608];
};

/* Fills in the text and returns `code`, a negative errno, for the caller to pass on. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
