#include "profile/inputs/tape_files.h"

#include "tape/folder.h"
#include "tape/reader.h"
#include "tape/storage.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENDING_FILE "ending"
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
    return process->pid != 0;
}

enum tape_extent tape_extent(const char *folder)
{
    char segments[PATH_MAX];
    tape_find_segments(segments, folder);
    int64_t first = tape_first_segment(segments);
    return first < 0 ? TAPE_ABSENT : first ? TAPE_ROLLED : TAPE_WHOLE;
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

static int64_t file_size(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

int64_t tape_bytes_between(const char *segments, int64_t first, int64_t end)
{
    int64_t bytes = 0;
    for (int64_t segment = MAX(first, 0), size = 1; size && segment < end; segment++) {
        char path[PATH_MAX];
        size = tape_segment_path(path, segments, (uint32_t)segment) ? 0 : file_size(path);
        bytes += size;
    }
    return bytes;
}

static int open_ending(const char *folder, int flags)
{
    char *path = must_format("%s/" ENDING_FILE, folder);
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    free(path);
    return fd;
}

void tape_write_wait_status(const char *folder, int wait_status)
{
    int fd = open_ending(folder, O_WRONLY | O_CREAT | O_EXCL);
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
    int fd = open_ending(folder, O_RDONLY);
    bool is_whole = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strchr(text, '\n');
    if (fd >= 0)
        close(fd);
    int64_t number = strtol(text + strlen(BY_SIGNAL), NULL, 10) & 0xff;
    if (is_whole && strncmp(text, BY_SIGNAL, strlen(BY_SIGNAL)) == 0)
        process->signal = number;
    else if (is_whole && strncmp(text, BY_EXIT, strlen(BY_EXIT)) == 0)
        process->exit_status = number;
    else
        return false;
    return true;
}
