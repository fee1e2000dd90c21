#include "cli/recording/main_results.h"

#include "cli/recording/manifest.h"
#include "cli/recording/result_files.h"
#include "profile/analysis/main_process.h"
#include "profile/model/digest.h"

#include <limits.h>

/* Gives the name of the tape whose results are at the top, or NULL if there are none. Returns false
 * if a name is taken by any other file. */
static bool find_owner(const char *run_folder, char **owner)
{
    bool is_ours = true;
    *owner = NULL;
    for (int i = 0; is_ours && i < RESULT_PROCESS_FILE_COUNT; i++) {
        if (!result_exists(run_folder, result_file(i)))
            continue;
        char *tape = manifest_find(run_folder, result_file(i));
        is_ours = tape && (!*owner || strcmp(tape, *owner) == 0);
        free(*owner);
        *owner = tape;
    }
    return is_ours;
}

/* Moves the owner's results back into its tape folder, if `profile` matters more. */
static bool displace(const char *run_folder, const char *owner, const struct profile *profile)
{
    char *tape = must_format("%s/%s", run_folder, owner);
    struct profile *other = NULL;
    struct error error;
    bool is_done = !result_has_any(tape) && !digest_read_figures(tape, &other, &error) &&
                   profile_matters_more(profile, other);
    for (int i = 0; is_done && i < RESULT_PROCESS_FILE_COUNT; i++)
        is_done = !result_exists(run_folder, result_file(i)) ||
                  result_move(run_folder, result_file(i), tape);
    profile_free(other);
    free(tape);
    return is_done;
}

void main_results_promote(const char *run_folder, const struct profile *profile)
{
    char *owner;
    bool is_free =
        find_owner(run_folder, &owner) && (!owner || displace(run_folder, owner, profile));
    free(owner);
    /* Another host may be doing the same. Whoever moves the first file has won. */
    int moved = 0;
    for (int i = 0; is_free && i < RESULT_PROCESS_FILE_COUNT && (moved || !i); i++) {
        if (result_move(profile->origin, result_file(i), run_folder)) {
            manifest_add(run_folder, result_file(i), basename(profile->origin));
            moved++;
        }
    }
}

char *main_results_find_timeline(const struct profile *profile, const struct detail *step)
{
    char own[PATH_MAX], run[PATH_MAX], *found = NULL;
    if (!profile_input(profile)->has_tape_folder || profile->process.ending == ENDING_RUNNING ||
        !realpath(profile->origin, own) || tape_path(run, "%s/..", own))
        return NULL;
    for (int i = 0; !found && i < RESULT_TIMELINE_COUNT; i++) {
        const char *file = result_timelines[i].file;
        if (step != profile_kept_for(profile, result_timelines[i].step))
            continue;
        if (result_exists(own, file))
            return must_format("%s/%s", basename(own), file);
        char *tape = manifest_find(run, file);
        found = tape && strcmp(tape, basename(own)) == 0 ? must_format("%s", file) : NULL;
        free(tape);
    }
    return found;
}
