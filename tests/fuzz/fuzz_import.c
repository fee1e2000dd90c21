/* The input is another profiler's file, or several with a line of dashes between them. */
#include "tests/fuzz/commands.h"
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/stat.h>

#define NEXT_FILE "\n--------\n"

enum {
    MAX_FILES = 4
};

void fuzz_import(const uint8_t *data, size_t size)
{
    clear_scratch();
    mkdir("files", 0777);
    int count = 0;
    for (const uint8_t *file = data, *end = data + size; file && count < MAX_FILES; count++) {
        const uint8_t *next = memmem(file, end - file, NEXT_FILE, strlen(NEXT_FILE));
        char path[32];
        snprintf(path, sizeof(path), "files/%d", count);
        write_file(path, file, (next ? next : end) - file);
        file = next ? next + strlen(NEXT_FILE) : NULL;
    }
    run_some_commands(count > 1 ? "files" : "files/0", data, size);
}
