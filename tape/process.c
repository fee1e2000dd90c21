#include "tape/process.h"

#include "tape/chunk.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives "" if the file cannot be read. */
static void read_line(char *text, size_t size, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    if (length > 0 && text[length - 1] == '\n')
        length--;
    text[length > 0 ? length : 0] = '\0';
}

void tape_host_name(char name[TAPE_HOST_NAME_SIZE])
{
    if (gethostname(name, TAPE_HOST_NAME_SIZE) != 0)
        strcpy(name, "unknown");
    name[TAPE_HOST_NAME_SIZE - 1] = '\0';
    for (char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && *c != '.' && *c != '-')
            *c = '_';
    }
}

void tape_thread_name(char name[TAPE_THREAD_NAME_SIZE], uint32_t thread)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%u/comm", thread);
    read_line(name, TAPE_THREAD_NAME_SIZE, path);
    /* A process title names threads too, and what follows its first word may be arguments. */
    name[strcspn(name, " =")] = '\0';
}

bool tape_is_multiprocessing_child(void)
{
    static const char flag[] = "\0--multiprocessing-fork";
    char arguments[1024] = "";
    read_line(arguments, sizeof(arguments), "/proc/self/cmdline");
    return memmem(arguments, sizeof(arguments), flag, sizeof(flag)) != NULL;
}

int64_t tape_pid_space(void)
{
    char boot[64];
    read_line(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
    struct stat space = {0};
    stat("/proc/self/ns/pid", &space);
    return (int64_t)((uint64_t)chunk_checksum(boot, strlen(boot)) << 32 | (uint32_t)space.st_ino);
}

struct process_state {
    bool has_lost_first_thread; /* which stays, as a zombie, while the others run */
    bool is_stopped;
    long parent, threads;
    int64_t start_ticks;
};

static struct process_state read_state(int64_t pid)
{
    enum {
        STATE = 3,
        PARENT = 4,
        THREADS = 20,
        START_TIME = 22
    }; /* field numbers in proc(5) */
    char path[64], line[1024];
    /* The first thread's file has these fields too. The process's own adds up all its threads, and
     * under qemu-user it shows the process another start time than others see. */
    snprintf(path, sizeof(path), "/proc/%lld/task/%lld/stat", (long long)pid, (long long)pid);
    read_line(line, sizeof(line), path);

    struct process_state state = {.start_ticks = -1};
    const char *space = strrchr(line, ')');
    for (int field = STATE; space && (space = strchr(space + 1, ' ')); field++) {
        if (field == STATE) {
            state.has_lost_first_thread = space[1] == 'Z';
            state.is_stopped = space[1] == 'T';
        }
        if (field == PARENT)
            state.parent = strtol(space, NULL, 10);
        if (field == THREADS)
            state.threads = strtol(space, NULL, 10);
        if (field == START_TIME)
            state.start_ticks = strtoll(space, NULL, 10);
    }
    return state;
}

int64_t tape_start_ticks(int64_t pid)
{
    struct process_state state = read_state(pid);
    return state.has_lost_first_thread && state.threads <= 1 ? -1 : state.start_ticks;
}

int64_t tape_parent_of(int64_t pid)
{
    return read_state(pid).parent;
}

bool tape_is_stopped(int64_t pid)
{
    return read_state(pid).is_stopped;
}

bool tape_has_only_threads(int own)
{
    struct process_state state = read_state(getpid());
    return state.has_lost_first_thread && state.threads == 1 + own;
}

bool tape_is_running(const struct tape_process *process)
{
    return tape_start_ticks(process->pid) == process->start_ticks;
}

enum tape_liveness tape_liveness(const struct tape_process *process)
{
    if (process->pid_space != tape_pid_space() || process->start_ticks < 0)
        return TAPE_ELSEWHERE;
    return tape_is_running(process) ? TAPE_RUNNING : TAPE_GONE;
}
