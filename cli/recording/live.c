#include "cli/recording/live.h"

#include "cli/input/given_peaks.h"
#include "cli/recording/result_files.h"
#include "cli/views/live.h"
#include "profile/frameworks/framework.h"
#include "tape/live.h"
#include "tape/rings.h"
#include "tape/storage.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SHORTEST_PERIOD_NS INT64_C(1000000000)
#define LONGEST_PERIOD_NS INT64_C(30000000000)
/* A follower that serves many jobs in turn lists each for this long after its end. */
#define ENDED_IS_LISTED_NS INT64_C(3600000000000)

enum {
    /* Between the two periods above, the copies take a fiftieth of a core. */
    PERIOD_PER_COST = 50
};

struct live_slot {
    bool is_filled; /* It stays false if the copy dies first. */
    bool is_unlisted;
    struct live_figures figures;
};

static uint64_t hash_with(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

void live_add_tape(struct live *live, const char *folder, const struct tape_process *process,
                   struct tape_input *input)
{
    char segments[PATH_MAX];
    tape_find_segments(segments, folder);
    uint64_t id = hash_with(mixed_key(process->pid_space, process->start_ticks), basename(folder));
    arrput(live->tapes, ((struct live_tape){input, must_format("%s", segments), (uint32_t)id,
                                            .file = NONE, .slot = NONE}));
}

static void read_requests(struct live *live, struct live_tape *tape)
{
    tape->wants_latest = tape->wants_latest || result_exists(tape->segments, TAPE_LATEST_FILE);
    if (tape->file != NONE)
        return;
    char given[PATH_MAX];
    tape_read_small_file(tape->segments, TAPE_PROMETHEUS_FILE, given, sizeof(given));
    if (*given != '/')
        return;
    const struct live_file *known =
        array_find(each, live->files, strcmp(each->file.given, given) == 0);
    tape->file = known ? known - live->files : arrlen(live->files);
    if (known)
        return;
    /* Two spellings of one folder must not lead to one name. */
    uint64_t owner = hash_with(hash_with(tape_pid_space(), live->run_folder), given);
    arrput(live->files, ((struct live_file){.file = {must_format("%s", given), owner}}));
}

static void write_prometheus(struct live *live, int64_t index)
{
    struct live_file *file = &live->files[index];
    struct live_process *processes = NULL;
    bool has_ended = true;
    array_for_each (tape, live->tapes) {
        if (tape->file != index || !tape->figures)
            continue;
        arrput(processes, ((struct live_process){tape->figures, tape->id}));
        has_ended &= !tape->figures->is_recording;
    }
    if (!processes && !file->file.has_written)
        return;
    char *text;
    size_t size;
    FILE *out = must_have(open_memstream(&text, &size));
    live_print_prometheus(out, live->run_folder, processes);
    fclose(out);
    int status = prometheus_file_write(&file->file, text, has_ended);
    file->error = file->error ?: status;
    free(text);
    arrfree(processes);
}

/* `now` is from before the tape was read, or a slow copy would make the last step seem old. */
static void fill_slot(struct live_slot *slot, const struct profile *profile, int64_t now)
{
    int64_t wall_offset = tape_clock_ns(CLOCK_REALTIME) - tape_now();
    live_figures_of(&slot->figures, profile, now, now + wall_offset);
    /* A launcher or a DataLoader's worker takes no steps, and would look like a hung rank. */
    slot->is_unlisted = process_is_auxiliary(profile) || tape_is_helper(profile) ||
                        profile->process.stop_reason == TAPE_END_NOT_CHOSEN;
    slot->is_filled = true;
}

static void keep_figures(struct live_tape *tape, const struct live_slot *slot)
{
    free(tape->figures);
    tape->figures = slot->is_unlisted ? NULL : must_malloc(sizeof(*tape->figures));
    if (tape->figures)
        *tape->figures = slot->figures;
}

static void work_as_copy(const struct live *live)
{
    /* It holds the follower's locks, and so must not outlast it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    array_for_each (tape, live->tapes) {
        int64_t now = tape_now();
        struct profile *profile = tape->slot == NONE ? NULL : tape_input_finish_copy(tape->input);
        if (!profile)
            continue;
        given_peaks_apply(profile);
        fill_slot(&live->copy.slots[tape->slot], profile, now);
        profile_free(profile);
    }
}

static void release_slots(struct live *live)
{
    munmap(live->copy.slots, live->copy.slot_count * sizeof(*live->copy.slots));
    live->copy.pid = 0;
}

static void start_copy(struct live *live)
{
    live->copy.started_at = tape_now();
    live->next_update = live->copy.started_at + SHORTEST_PERIOD_NS;
    live->copy.slot_count = 0;
    array_for_each (tape, live->tapes) {
        if (tape->input)
            read_requests(live, tape);
        bool is_wanted = tape->input && (tape->wants_latest || tape->file != NONE);
        tape->slot = is_wanted ? live->copy.slot_count++ : NONE;
    }
    if (!live->copy.slot_count)
        return;
    live->copy.slots = mmap(NULL, live->copy.slot_count * sizeof(*live->copy.slots),
                            PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (live->copy.slots == MAP_FAILED)
        return;
    /* Were it ignored, as a job may have left it, what the copy has cost would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    int64_t before = tape_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    live->copy.pid = fork();
    if (live->copy.pid == 0) {
        work_as_copy(live);
        _exit(0);
    }
    live->copy.fork_ns = tape_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before;
    if (live->copy.pid < 0)
        release_slots(live);
}

static void publish(struct live *live)
{
    array_for_each (tape, live->tapes) {
        const struct live_slot *slot = tape->slot == NONE ? NULL : &live->copy.slots[tape->slot];
        /* How a process ended is for live_end_tape() to say, which knows its exit status. */
        if (!slot || !slot->is_filled || !slot->figures.is_recording)
            continue;
        keep_figures(tape, slot);
        char *json = tape->wants_latest ? live_latest_json(&slot->figures) : NULL;
        if (json)
            tape_replace_small_file(tape->segments, TAPE_LATEST_FILE, json);
        free(json);
    }
    for (int64_t i = 0; i < arrlen(live->files); i++)
        write_prometheus(live, i);
}

static void free_tape(struct live_tape *tape)
{
    free(tape->segments);
    free(tape->figures);
}

static void forget_ended_tapes(struct live *live)
{
    int64_t oldest = tape_clock_ns(CLOCK_REALTIME) - ENDED_IS_LISTED_NS;
    for (int64_t i = arrlen(live->tapes) - 1; i >= 0; i--) {
        struct live_tape *tape = &live->tapes[i];
        if (tape->input || (tape->figures && tape->figures->updated_at > oldest))
            continue;
        free_tape(tape);
        arrdel(live->tapes, i);
    }
}

static int64_t ns_of(struct timeval time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_usec * INT64_C(1000);
}

void live_update(struct live *live)
{
    struct rusage usage = {0};
    if (live->copy.pid && wait4(live->copy.pid, NULL, WNOHANG, &usage) != 0) {
        publish(live);
        release_slots(live);
        int64_t cost = live->copy.fork_ns + ns_of(usage.ru_utime) + ns_of(usage.ru_stime);
        live->next_update = live->copy.started_at +
                            MIN(MAX(cost * PERIOD_PER_COST, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
    } else if (!live->copy.pid && tape_now() >= live->next_update) {
        forget_ended_tapes(live);
        start_copy(live);
    }
}

int64_t live_take_tape(struct live *live, const struct tape_input *input)
{
    struct live_tape *tape = array_find(each, live->tapes, each->input == input);
    read_requests(live, tape);
    tape_live_remove(tape->segments);
    tape->input = NULL;
    tape->slot = NONE;
    /* The follower is about to let go of its lock, which the copy would go on holding. */
    if (live->copy.pid && !array_find(each, live->tapes, each->slot != NONE)) {
        kill(live->copy.pid, SIGKILL);
        waitpid(live->copy.pid, NULL, 0);
        release_slots(live);
    }
    return tape - live->tapes;
}

/* The warning names no path, since the summary is stored and a variable may be in it. */
static char *warning_of(struct live_file *file)
{
    if (file->has_warned || (!file->error && !file->file.has_met_foreign_file))
        return NULL;
    file->has_warned = true;
    if (file->error)
        return must_format(
            "steptape: warning: the Prometheus file could not always be written: %s\n",
            strerror(-file->error));
    return must_format("%s",
                       "steptape: warning: the file of --prometheus is not steptape's, so the "
                       "metrics went to another file beside it\n");
}

char *live_end_tape(struct live *live, int64_t index, const struct profile *profile)
{
    struct live_tape *tape = &live->tapes[index];
    bool was_listed = tape->figures;
    if (tape->file == NONE) {
        free(tape->figures);
        tape->figures = NULL;
        return NULL;
    }
    struct live_slot slot;
    fill_slot(&slot, profile, tape_now());
    /* A tape that cannot be read on has no end, and its figures would never change again. */
    slot.is_unlisted |= slot.figures.is_recording;
    keep_figures(tape, &slot);
    if (!was_listed && !tape->figures)
        return NULL;
    write_prometheus(live, tape->file);
    return warning_of(&live->files[tape->file]);
}

void live_free(struct live *live)
{
    array_for_each (tape, live->tapes)
        free_tape(tape);
    array_for_each (file, live->files)
        free(file->file.given);
    arrfree(live->tapes);
    arrfree(live->files);
}
