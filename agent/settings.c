#include "agent/settings.h"

#include "tape/folder.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct settings settings;

typedef int set_function(const char *name, const char *value, int overwrite);

static bool is_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

/* Returns whether another tool has the variable. */
static bool claim(const char *variable, set_function *set)
{
    const char *value = getenv(variable);
    if (value && *value)
        return strcmp(basename(value), basename(settings.library)) != 0;
    set(variable, settings.library, 1);
    return false;
}

void settings_load(void)
{
    /* Shells define a setenv of their own, which does not work before their main. */
    set_function *set = dlsym(RTLD_NEXT, "setenv");
    if (!set)
        set = setenv;

    Dl_info self;
    if (dladdr(&settings, &self) && realpath(self.dli_fname, settings.library)) {
        settings.cuda_is_taken = claim("CUDA_INJECTION64_PATH", set);
        settings.nvtx_is_taken = claim("NVTX_INJECTION64_PATH", set);
    }
    settings.is_followed = is_on("STEPTAPE_FOLLOWED");
    settings.is_quiet = is_on("STEPTAPE_QUIET");
    /* Copied, because jobs that set their process title overwrite the environment. */
    const char *marker = getenv("STEPTAPE_STEP_MARKER");
    settings.step_marker = marker && *marker ? strdup(marker) : NULL;
    settings.wants_shapes = is_on("STEPTAPE_SHAPES");
    settings.run_folder_error = tape_run_folder(settings.run_folder, getenv("STEPTAPE_OUTPUT"));
    if (!settings.run_folder_error)
        tape_export_run_folder(settings.run_folder, set);
}
