#include "agent/live.h"

#include "agent/settings.h"
#include "tape/folder.h"
#include "tape/live.h"
#include "tape/rings.h"
#include "tape/warnings.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The follower writes at least every 30 s, so by then it is gone or stuck. */
#define TOO_OLD_NS INT64_C(120000000000)

enum {
    LONGEST_TEXT = 64 << 10
};

/* The warden fills the copy that is not current, and only while nobody still reads it. It maps
 * both once the job asks for figures, so that other jobs have no memory set aside for them. */
static struct copy {
    _Atomic int readers;
    int64_t fetched_at;
    size_t length;
    char text[LONGEST_TEXT];
} * copies;
static struct copy *_Atomic current;
static _Atomic bool is_wanted;
static bool has_asked;

void live_ask_for_prometheus(const char *segments)
{
    /* Forked children, such as a DataLoader's workers, inherit this and so stay silent. */
    static bool has_failed;
    if (has_failed || (!*settings.prometheus && !settings.prometheus_error))
        return;
    int error = settings.prometheus_error;
    if (error)
        tape_warn(TAPE_PROMETHEUS_VARIABLE " is ignored: %s", tape_run_folder_error(error));
    else if ((error = tape_prometheus_check(settings.prometheus)) ||
             (error = tape_replace_small_file(segments, TAPE_PROMETHEUS_FILE, settings.prometheus)))
        tape_warn_with(settings.prometheus,
                       "cannot write a Prometheus file: %s; the job is recorded without it",
                       strerror(-error));
    has_failed = error;
}

void live_fetch_latest(const char *segments)
{
    if (!is_wanted)
        return;
    if (!copies) {
        void *memory = mmap(NULL, 2 * sizeof(*copies), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return;
        copies = memory;
    }
    if (!has_asked) {
        int fd = tape_open_in(segments, TAPE_LATEST_FILE, O_WRONLY | O_CREAT);
        has_asked = fd >= 0 && close(fd) == 0;
        return;
    }
    const struct copy *old = current;
    struct copy *fresh = &copies[old == copies];
    if (fresh->readers)
        return;
    tape_read_small_file(segments, TAPE_LATEST_FILE, fresh->text, sizeof(fresh->text));
    fresh->length = strlen(fresh->text);
    fresh->fetched_at = tape_now();
    /* The text has the time of its writing, so an equal one is no news. */
    if (fresh->length && fresh->text[fresh->length - 1] == '}' &&
        (!old || strcmp(old->text, fresh->text) != 0))
        current = fresh;
}

size_t live_latest(char *json, size_t size)
{
    is_wanted = true;
    size_t length = 0;
    /* This goes round again only if the warden has changed copies within these few instructions. */
    for (struct copy *copy; (copy = current);) {
        copy->readers++;
        bool is_held = copy == current;
        if (is_held && tape_now() - copy->fetched_at < TOO_OLD_NS)
            length = copy->length;
        if (length && length < size)
            memcpy(json, copy->text, length);
        copy->readers--;
        if (is_held)
            break;
    }
    if (size)
        json[length < size ? length : 0] = '\0';
    return length;
}

void live_forget(void)
{
    current = NULL;
}

void live_after_fork(void)
{
    live_forget();
    is_wanted = has_asked = false;
    for (int i = 0; copies && i < 2; i++)
        copies[i].readers = 0;
}
