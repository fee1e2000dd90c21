#include "cli/recording/environment.h"

#include "profile/base/containers.h"
#include "profile/base/labels.h"
#include "tape/folder.h"
#include "tape/options.h"

#include <errno.h>
#include <limits.h>

#define AGENT_NAME "libsteptape.so"

int environment_find_agent(char *path, struct error *error)
{
    /* The agent may be installed, in a build tree, or copied beside this program. */
    static const char *const places[] = {PROGRAM_TO_AGENT "/", "../lib/", "../lib64/", ""};
    char folder[PATH_MAX], candidate[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return error_set(error, -errno, "cannot find this program in /proc: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!tape_path(candidate, "%s/%s" AGENT_NAME, folder, places[i]) &&
            realpath(candidate, path))
            return 0;
    }
    return error_set(error, -ENOENT, AGENT_NAME " is neither in %s nor in its " PROGRAM_TO_AGENT,
                     folder);
}

static void prepend(const char *variable, const char *entry)
{
    const char *old = getenv(variable);
    char *value = must_format("%s%s%s", entry, old && *old ? ":" : "", old ? old : "");
    setenv(variable, value, true);
    free(value);
}

static void set_if_empty(const char *variable, const char *value)
{
    const char *old = getenv(variable);
    setenv(variable, value, !old || !*old);
}

int environment_set_for_recording(const char *run_folder, int64_t runner, struct error *error)
{
    char agent[PATH_MAX];
    int status = environment_find_agent(agent, error);
    if (status)
        return status;
    if (strchr(agent, ':'))
        return error_set(error, -EINVAL,
                         "cannot preload %s, because its path has a colon; install steptape in a "
                         "folder without one",
                         agent);

    /* The agent would set these itself, but too late for libraries that start before it. */
    struct tape_options options;
    tape_options_load(&options);
    if (!(options.without & TAPE_WITHOUT_CUPTI))
        set_if_empty("CUDA_INJECTION64_PATH", agent);
    if (!(options.without & TAPE_WITHOUT_NVTX))
        set_if_empty("NVTX_INJECTION64_PATH", agent);
    setenv("STEPTAPE_RUNNER", text_count(runner).text, true);
    tape_export_run_folder(run_folder, setenv);
    /* The agent goes first, to see other profilers' CUPTI calls. LD_PRELOAD cannot hold a space. */
    if (strchr(agent, ' ')) {
        *strrchr(agent, '/') = '\0';
        prepend("LD_LIBRARY_PATH", agent);
        prepend("LD_PRELOAD", AGENT_NAME);
    } else {
        prepend("LD_PRELOAD", agent);
    }
    return 0;
}
