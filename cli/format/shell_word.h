/* Quotes the arguments of the commands that we print for the user to run. */
#pragma once

/* A shell turns the result back into these very bytes, and it is safe to print. The caller frees
 * it. */
char *shell_word(const char *text);
