#include "cli/format/progress_bar.h"

#include "cli/format/fitting.h"
#include "cli/format/text.h"
#include "profile/base/containers.h"
#include "tape/rings.h"

#include <inttypes.h>
#include <unistd.h>

#define DELAY_NS (SECOND_NS / 2)
#define PERIOD_NS (SECOND_NS / 10)
#define FULL "##############################"

enum {
    NARROWEST_WINDOW = 30
};

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* This uses only a carriage return and spaces, which work on any terminal. The last column stays
 * free, since writing there makes some terminals start a line. */
static void draw(void *context, const char *path, double share)
{
    struct progress_bar *bar = context;
    int64_t now = tape_now();
    if (now < bar->next_at)
        return;
    bar->next_at = now + PERIOD_NS;
    int room = terminal_width(stderr) - 1;
    if (room < NARROWEST_WINDOW || is_in_background())
        return;
    int cells = MIN((int)strlen(FULL), room / 3), used;
    fputc('\r', stderr);
    if (share == PROGRESS_UNKNOWN)
        used = fprintf(stderr, "%" PRId64 " s, reading ", (now - bar->started_at) / SECOND_NS);
    else
        used = fprintf(stderr, "[%-*.*s] %3d%% reading ", cells, (int)(share * cells), FULL,
                       (int)(share * 100));
    struct label name = text_label("%s", path);
    text_make_safe(name.text);
    used += fit_shortened(stderr, name.text, room - used);
    bar->width = MAX(used, MIN(bar->width, room));
    fprintf(stderr, "%*s", bar->width - used, "");
}

struct progress progress_bar_start(struct progress_bar *bar)
{
    int64_t now = tape_now();
    *bar = (struct progress_bar){now, now + DELAY_NS, 0};
    return (struct progress){terminal_width(stderr) ? draw : NULL, bar, .to = 1};
}

void progress_bar_erase(struct progress_bar *bar)
{
    if (bar->width)
        fprintf(stderr, "\r%*s\r", bar->width, "");
    bar->width = 0;
}
