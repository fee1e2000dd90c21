#include "agent/settings.h"

#include "tape/folder.h"
#include "tape/live.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define API_TABLE "steptape_api_table"

struct settings settings;

typedef int set_function(const char *name, const char *value, int overwrite);

static bool is_agent(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return strcmp(basename(path), basename(settings.library)) == 0 ||
           (library && dlsym(library, API_TABLE));
}

/* Returns whether another tool has the variable. */
static bool claim(const char *variable, set_function *set)
{
    const char *value = getenv(variable);
    if (value && *value && !is_agent(value))
        return true;
    set(variable, settings.library, 1);
    return false;
}

/* The copy that the program's own lookups find is the one whose hooks come first. */
static bool is_second_copy(const Dl_info *self)
{
    Dl_info first;
    void *table = dlsym(dlopen(NULL, RTLD_LAZY), API_TABLE);
    return table && dladdr(table, &first) && first.dli_fbase != self->dli_fbase;
}

/* Copied, because jobs that set their process title overwrite the environment. */
static const char *copy_of(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? strdup(value) : NULL;
}

/* The job may change its directory, and so may the processes that it starts. */
static const char *absolute_spool(set_function *set)
{
    const char *spool = getenv("STEPTAPE_SPOOL");
    char path[PATH_MAX];
    if (spool && *spool && strcmp(spool, "none") != 0 && !tape_run_folder(path, spool))
        set("STEPTAPE_SPOOL", path, 1);
    return copy_of("STEPTAPE_SPOOL");
}

static void load_prometheus(set_function *set)
{
    const char *pattern = getenv(TAPE_PROMETHEUS_VARIABLE);
    if (!pattern || !*pattern)
        return;
    settings.prometheus_error = tape_run_folder(settings.prometheus, pattern);
    if (!settings.prometheus_error)
        tape_export_path(TAPE_PROMETHEUS_VARIABLE, settings.prometheus, set);
}

void settings_load(void)
{
    Dl_info self;
    settings.is_passive =
        tape_option_is_on("STEPTAPE_DISABLE") || !dladdr(&settings, &self) || is_second_copy(&self);
    if (settings.is_passive)
        return;
    /* Shells define a setenv of their own, which does not work before their main. */
    set_function *set = dlsym(RTLD_NEXT, "setenv");
    if (!set)
        set = setenv;

    struct tape_writer_settings *tape = &settings.tape;
    settings.fault = tape_options_load(&tape->options);
    if (realpath(self.dli_fname, settings.library)) {
        settings.cuda_is_taken =
            !settings_leave_out(TAPE_WITHOUT_CUPTI) && claim("CUDA_INJECTION64_PATH", set);
        settings.nvtx_is_taken =
            !settings_leave_out(TAPE_WITHOUT_NVTX) && claim("NVTX_INJECTION64_PATH", set);
    }
    const char *runner = getenv("STEPTAPE_RUNNER");
    tape->runner = runner ? strtoll(runner, NULL, 10) : 0;
    settings.needs_follower = tape->runner >= 0;
    settings.is_quiet = tape_option_is_on("STEPTAPE_QUIET");
    settings.wants_shapes = tape_option_is_on("STEPTAPE_SHAPES");
    tape->step_marker = copy_of("STEPTAPE_STEP_MARKER");
    tape->spool = absolute_spool(set);
    load_prometheus(set);
    settings.run_folder_error = tape_run_folder(tape->run_folder, getenv("STEPTAPE_OUTPUT"));
    if (!settings.run_folder_error)
        tape_export_run_folder(tape->run_folder, set);
}
