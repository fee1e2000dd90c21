#include "cli/recording/manifest.h"

#include "cli/format/output.h"
#include "cli/recording/result_files.h"
#include "cli/report/html.h"
#include "profile/inputs/io/paths.h"
#include "profile/model/digest.h"

#include <inttypes.h>
#include <limits.h>

/* Each line is: NAME SIZE CRC32 TAPE */
#define MANIFEST_FILE ".steptape-results"

enum {
    /* A digest that is this much younger than its job has been copied. */
    COPIED_AFTER_SECONDS = 600,
    /* Copying a run folder leaves the times of its files this close together. */
    COPYING_SECONDS = 2,
};

static FILE *open_plain_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat file;
    return !tape_path(path, "%s/%s", folder, name) && lstat(path, &file) == 0 &&
                   S_ISREG(file.st_mode)
               ? fopen(path, "re")
               : NULL;
}

/* Returns the file's line without its tape, or NULL if there is no such plain file. */
static char *describe(const char *run_folder, const char *name)
{
    FILE *file = open_plain_file(run_folder, name);
    if (!file)
        return NULL;
    unsigned char block[64 << 10];
    unsigned long checksum = 0;
    int64_t size = 0;
    for (size_t length; (length = fread(block, 1, sizeof(block), file)); size += (int64_t)length)
        checksum = crc32_z(checksum, block, length);
    fclose(file);
    return must_format("%s %" PRId64 " %08lx ", name, size, checksum);
}

static char **read_lines(const char *run_folder)
{
    char **lines = NULL;
    FILE *file = open_plain_file(run_folder, MANIFEST_FILE);
    for (char line[PATH_MAX]; file && fgets(line, sizeof(line), file);)
        arrput(lines, must_format("%.*s", (int)strcspn(line, "\n"), line));
    if (file)
        fclose(file);
    return lines;
}

static bool is_about(const char *line, const char *name)
{
    return strncmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ' ';
}

/* Returns nanoseconds since 1970, or NONE if there is no such plain file. */
static int64_t time_written(const char *folder, const char *name)
{
    struct stat file;
    if (!result_stat(folder, name, &file) || !S_ISREG(file.st_mode) || file.st_mtime < 0 ||
        file.st_mtime >= INT64_MAX / SECOND_NS)
        return NONE;
    return file.st_mtime * SECOND_NS + file.st_mtim.tv_nsec;
}

static bool is_copied_main_process(const char *tape, int64_t digest_time)
{
    struct profile *profile;
    struct error error;
    if (digest_read_figures(tape, &profile, &error))
        return false;
    const struct process *process = &profile->process;
    bool is_so =
        process->rank <= 0 && digest_time / SECOND_NS - COPIED_AFTER_SECONDS >
                                  process->base_time / SECOND_NS + process->last_time / SECOND_NS;
    profile_free(profile);
    return is_so;
}

/* The first release kept no manifest. It wrote a tape's results after its digest and before its
 * summary, and put them into the tape folder if their names were taken. */
static bool is_unlisted_result(const char *tape, const char *name, int64_t time)
{
    int64_t from = time_written(tape, TAPE_DIGEST_FILE);
    int64_t until = time_written(tape, TAPE_SUMMARY_FILE);
    if (from == NONE || until == NONE || result_exists(tape, name))
        return false;
    return (from <= time && time <= until) || (llabs(time - until) < COPYING_SECONDS * SECOND_NS &&
                                               is_copied_main_process(tape, from));
}

static char *find_unlisted(const char *run_folder, const char *name)
{
    int64_t time = time_written(run_folder, name);
    char *path = must_format("%s/%s", run_folder, name);
    bool may_be = time != NONE && (strcmp(name, RESULT_REPORT_FILE) != 0 || html_is_report(path));
    char **tapes = may_be ? input_list_named_tapes(run_folder) : NULL;
    char **tape = array_find(each, tapes, is_unlisted_result(*each, name, time));
    char *found = tape ? must_format("%s", basename(*tape)) : NULL;
    input_free_paths(tapes);
    free(path);
    return found;
}

char *manifest_find(const char *run_folder, const char *name)
{
    char **lines = read_lines(run_folder), *tape = NULL;
    const char *listed = NULL;
    array_for_each (line, lines)
        listed = is_about(*line, name) ? *line : listed;
    char *start = listed ? describe(run_folder, name) : NULL;
    if (start && strncmp(listed, start, strlen(start)) == 0)
        tape = must_format("%s", basename(listed + strlen(start)));
    else if (!listed)
        tape = find_unlisted(run_folder, name);
    free(start);
    input_free_paths(lines);
    return tape;
}

/* If this fails, the result passes for the user's, and so stays where it is. */
void manifest_add(const char *run_folder, const char *name, const char *tape)
{
    char **lines = read_lines(run_folder), *start = describe(run_folder, name);
    char *path = must_format("%s/" MANIFEST_FILE, run_folder);
    struct output output;
    struct error error;
    if (start && !output_open(&output, path, &error)) {
        array_for_each (line, lines) {
            if (!is_about(*line, name))
                fprintf(output.stream, "%s\n", *line);
        }
        fprintf(output.stream, "%s%s\n", start, tape);
        output_close(&output, &error);
    }
    free(path);
    free(start);
    input_free_paths(lines);
}
