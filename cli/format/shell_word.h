/* Arguments of the commands that we print for the user to run. */
#ifndef CLI_FORMAT_SHELL_WORD_H
#define CLI_FORMAT_SHELL_WORD_H

/* Quoted so that a shell gives back these very bytes, and safe to print. The caller frees it. */
char *shell_word(const char *text);

#endif
