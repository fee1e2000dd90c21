/* Quotes the arguments of the commands that we print for the user to run. */
#ifndef CLI_FORMAT_SHELL_WORD_H
#define CLI_FORMAT_SHELL_WORD_H

/* A shell turns the result back into these very bytes, and it is safe to print. The caller frees
 * it. */
char *shell_word(const char *text);

#endif
