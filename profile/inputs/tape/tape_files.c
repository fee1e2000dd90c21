#include "profile/inputs/tape/tape_files.h"

#include "profile/inputs/io/paths.h"
#include "tape/allowance.h"
#include "tape/chunk_reader.h"
#include "tape/folder.h"
#include "tape/live.h"
#include "tape/options.h"
#include "tape/rank.h"
#include "tape/reader.h"
#include "tape/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENDING_FILE "ending"
#define OUTRANKED_FILE "outranked"
/* What a tape folder may hold before it has results. */
#define OWN_FILES                                                                                  \
    "@(+([0-9])" TAPE_SEGMENT_SUFFIX "|+([0-9])" TAPE_ROWS_SUFFIX "|@(" TAPE_DIGEST_FILE           \
    "|" TAPE_RANK_FILE ")?(.new)|" TAPE_CHECKPOINT_FILE "|" TAPE_SPOOL_LINK "|" ENDING_FILE        \
    "|" OUTRANKED_FILE ")"
#define BY_SIGNAL "signal "
#define BY_EXIT "status "

/* A segment may begin amid one pass over the rings, so the first watermark covers nothing yet. */
enum {
    WATERMARKS_UNTIL_WHOLE = 2
};

struct opening {
    struct tape_process process;
    int64_t watermarks, watermark;
};

static tape_name ignore_name(void *context, const char *text, size_t length)
{
    (void)context, (void)text, (void)length;
    return 0;
}

static void note_opening(void *context, const struct tape_record *record)
{
    struct opening *opening = context;
    if (record->kind == TAPE_PROCESS)
        opening->process = record->process;
    if (record->kind == TAPE_WATERMARK && opening->watermarks++ < WATERMARKS_UNTIL_WHOLE)
        opening->watermark = record->time;
}

static struct opening read_opening(const char *segments, int watermarks)
{
    struct opening opening = {0};
    struct tape_reader *reader =
        tape_reader_open(segments, &(struct tape_visitor){ignore_name, note_opening, &opening});
    while (reader && (!opening.process.pid || opening.watermarks < watermarks) &&
           tape_reader_next(reader) > 0)
        continue;
    tape_reader_close(reader);
    return opening;
}

bool tape_identify(const char *folder, struct tape_process *process)
{
    *process = read_opening(folder, 0).process;
    tape_read_late_rank(folder, process);
    return process->pid != 0;
}

bool tape_identify_own(const char *folder, struct tape_process *process)
{
    if (!input_is_plain_folder(folder) || !tape_identify(folder, process))
        return false;
    char *pattern = must_format(TAPE_FOLDER_PREFIX "*-%lld?(.+([0-9]))", (long long)process->pid);
    bool is_own = fnmatch(pattern, basename(folder), FNM_EXTMATCH) == 0;
    free(pattern);
    return is_own;
}

enum tape_extent tape_extent(const char *folder)
{
    char segments[PATH_MAX];
    tape_find_segments(segments, folder);
    int64_t first = tape_first_segment(segments);
    return first < 0 || first == TAPE_STUB_SEGMENT ? TAPE_ABSENT : first ? TAPE_ROLLED : TAPE_WHOLE;
}

int64_t tape_whole_since(const char *folder)
{
    if (tape_extent(folder) == TAPE_WHOLE)
        return 0;
    char segments[PATH_MAX];
    tape_find_segments(segments, folder);
    struct opening opening = read_opening(segments, WATERMARKS_UNTIL_WHOLE);
    return opening.watermarks >= WATERMARKS_UNTIL_WHOLE ? opening.watermark : INT64_MAX;
}

int64_t tape_bytes_between(const char *segments, int64_t first, int64_t end)
{
    int64_t bytes = 0;
    for (int64_t segment = MAX(first, 0), size = 1; size && segment < end; segment++) {
        char path[PATH_MAX];
        size = tape_segment_path(path, segments, (uint32_t)segment) ? 0 : tape_file_size(path);
        bytes += size;
    }
    return bytes;
}

void tape_write_wait_status(const char *folder, int wait_status)
{
    int fd = tape_open_in(folder, ENDING_FILE, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return;
    if (WIFSIGNALED(wait_status))
        dprintf(fd, BY_SIGNAL "%d\n", WTERMSIG(wait_status));
    else
        dprintf(fd, BY_EXIT "%d\n", WEXITSTATUS(wait_status));
    close(fd);
}

bool tape_read_wait_status(const char *folder, struct process *process)
{
    char text[32] = "";
    tape_read_small_file(folder, ENDING_FILE, text, sizeof(text));
    bool is_whole = strchr(text, '\n');
    int64_t number = strtol(text + strlen(BY_SIGNAL), NULL, 10) & 0xff;
    if (is_whole && strncmp(text, BY_SIGNAL, strlen(BY_SIGNAL)) == 0)
        process->signal = number;
    else if (is_whole && strncmp(text, BY_EXIT, strlen(BY_EXIT)) == 0)
        process->exit_status = number;
    else
        return false;
    return true;
}

void tape_mark_outranked(const char *folder)
{
    int fd = tape_open_in(folder, OUTRANKED_FILE, O_WRONLY | O_CREAT);
    if (fd >= 0)
        close(fd);
}

bool tape_is_helper(const struct profile *profile)
{
    int fd = tape_open_in(profile->origin, OUTRANKED_FILE, O_RDONLY);
    if (fd < 0)
        return false;
    close(fd);
    struct tape_process late = {0};
    tape_read_late_rank(profile->origin, &late);
    return late.rank_source != TAPE_RANK_FROM_GROUP &&
           !array_find(step, profile->steps, step_is_of_a_loop(step));
}

void tape_settle_rank(struct profile *profile)
{
    struct process *process = &profile->process;
    struct tape_process late = {.rank = process->rank, .world_size = process->world_size};
    tape_read_late_rank(profile->origin, &late);
    bool is_helper = tape_is_helper(profile);
    process->rank = is_helper ? NONE : late.rank;
    process->world_size = is_helper ? 0 : late.world_size;
}

/* Cuts the segment after its first records, which identify the tape. Returns the bytes left. */
static int64_t cut_to_stub(const char *segments, const char *path)
{
    char stub[PATH_MAX];
    struct chunk_reader reader;
    struct codec_input unused;
    struct stat file = {0};
    int type = chunk_reader_open(&reader, path, CHUNK_TAPE_MAGIC, TAPE_VERSION) ? 0 : CHUNK_NAMES;
    while (type == CHUNK_NAMES)
        type = chunk_reader_next(&reader, &unused);
    /* Cutting a file that has other names would cut the user's copy. It is renamed first, so that
     * no reader takes what is left for a whole tape. */
    bool is_cut = type == CHUNK_RECORDS && lstat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                  file.st_nlink == 1 && !tape_segment_path(stub, segments, TAPE_STUB_SEGMENT) &&
                  rename(path, stub) == 0 && truncate(stub, reader.offset) == 0;
    int64_t left = is_cut ? reader.offset : file.st_size;
    chunk_reader_close(&reader);
    return left;
}

int64_t tape_delete_through(const char *folder, int64_t last)
{
    char segments[PATH_MAX], path[PATH_MAX];
    tape_find_segments(segments, folder);
    for (int64_t first; (first = tape_first_segment(segments)) >= 0 && first <= last;) {
        if (tape_segment_path(path, segments, (uint32_t)first))
            break;
        if (tape_segment_after(segments, first) < 0)
            return cut_to_stub(segments, path);
        if (unlink(path) != 0 && errno != ENOENT)
            return tape_file_size(path);
    }
    return 0;
}

void tape_remove(const char *folder)
{
    tape_remove_spool(folder);
    tape_allowance_remove(folder);
    tape_live_remove(folder);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch(OWN_FILES, entry->d_name, FNM_EXTMATCH) == 0)
            unlinkat(fd, entry->d_name, 0);
    }
    closedir(entries);
    rmdir(folder);
}
