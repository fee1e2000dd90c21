#include "cli/recording/prometheus_file.h"

#include "profile/base/containers.h"
#include "profile/base/labels.h"
#include "tape/folder.h"
#include "tape/live.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MARK "# Written by steptape for recording "
#define RUNNING ", which is running.\n"
#define ENDED ", which has ended.\n"
/* The exporter reads only names that end in .prom. */
#define DRAFT_PREFIX ".steptape-draft-"

enum {
    /* A running job's file is written at least every 30 s. */
    ABANDONED_AFTER_S = 120,
    DELETED_AFTER_S = 3600,
    OWNER_DIGITS = 16,
};

enum holder {
    NOBODY,
    THIS_RUN,
    RUNNING_JOB,
    ENDED_JOB,
    VANISHED_JOB,
    ANOTHER_PROGRAM,
};

static struct label mark_of(const struct prometheus_file *file)
{
    return text_label(MARK "%0*" PRIx64, OWNER_DIGITS, file->owner);
}

static enum holder holder_of(const struct prometheus_file *file, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return NOBODY;
    char line[sizeof(MARK) + OWNER_DIGITS + sizeof(RUNNING)] = "";
    if (S_ISREG(status.st_mode))
        tape_read_small_file("", path, line, sizeof(line));
    if (strncmp(line, MARK, strlen(MARK)) != 0)
        return ANOTHER_PROGRAM;
    if (strncmp(line, mark_of(file).text, strlen(MARK) + OWNER_DIGITS) == 0)
        return THIS_RUN;
    if (time(NULL) - status.st_mtime > ABANDONED_AFTER_S)
        return VANISHED_JOB;
    return strstr(line, ENDED) ? ENDED_JOB : RUNNING_JOB;
}

/* A job's last figures stay for Prometheus to scrape, and nobody of that job is left to delete
 * them afterwards. */
static void delete_old_files(const struct prometheus_file *file, const char *folder)
{
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char path[PATH_MAX];
        struct stat status;
        if (fnmatch("@(*" TAPE_PROMETHEUS_SUFFIX "|" DRAFT_PREFIX "*)", entry->d_name,
                    FNM_EXTMATCH) == 0 &&
            !tape_path(path, "%s/%s", folder, entry->d_name) && lstat(path, &status) == 0 &&
            time(NULL) - status.st_mtime > DELETED_AFTER_S && holder_of(file, path) == VANISHED_JOB)
            unlink(path);
    }
    if (entries)
        closedir(entries);
}

/* A name that no other running job uses. */
static char *own_path(const struct prometheus_file *file)
{
    bool is_file = tape_prometheus_is_file(file->given);
    size_t stem = strlen(file->given) - (is_file ? strlen(TAPE_PROMETHEUS_SUFFIX) : 0);
    return must_format("%.*s%s-%0*" PRIx64 TAPE_PROMETHEUS_SUFFIX, (int)stem, file->given,
                       is_file ? "" : "/steptape", OWNER_DIGITS, file->owner);
}

/* This is asked before each write, so two jobs that took the name at once do not both keep it. */
static bool may_have_given_name(struct prometheus_file *file)
{
    if (!tape_prometheus_is_file(file->given))
        return false;
    enum holder holder = holder_of(file, file->given);
    file->has_met_foreign_file |= holder == ANOTHER_PROGRAM;
    /* The end of a job that ran beside this one has still to be scraped. */
    return holder == ENDED_JOB ? !file->has_written
                               : holder != RUNNING_JOB && holder != ANOTHER_PROGRAM;
}

/* Returns the draft's path in `draft`. The exporter is another user, whatever the job's umask. */
static int write_draft(char *draft, const char *folder, const char *text)
{
    if (tape_path(draft, "%s/" DRAFT_PREFIX "XXXXXX", folder))
        return -ENAMETOOLONG;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = fchmod(fd, 0644) != 0 || dprintf(fd, "%s", text) < 0 ? -errno : 0;
    if (close(fd) != 0 && !status)
        status = -errno;
    if (status)
        unlink(draft);
    return status;
}

static int move_into_place(struct prometheus_file *file, const char *draft)
{
    char *own = own_path(file);
    enum holder of_own = holder_of(file, own);
    bool has_name = may_have_given_name(file) && rename(draft, file->given) == 0;
    /* In a sticky folder, another user's old file cannot be replaced. */
    int status = has_name ? 0 : of_own == ANOTHER_PROGRAM ? -EEXIST : 0;
    if (!has_name && !status && rename(draft, own) != 0)
        status = -errno;
    /* Both files would have the same series. */
    if (has_name && of_own == THIS_RUN)
        unlink(own);
    free(own);
    return status;
}

int prometheus_file_write(struct prometheus_file *file, const char *metrics, bool has_ended)
{
    char folder[PATH_MAX], draft[PATH_MAX];
    tape_prometheus_folder(folder, file->given);
    if (!file->has_written)
        delete_old_files(file, folder);
    char *text = must_format("%s%s%s", mark_of(file).text, has_ended ? ENDED : RUNNING, metrics);
    int status = write_draft(draft, folder, text);
    free(text);
    if (!status && (status = move_into_place(file, draft)))
        unlink(draft);
    file->has_written |= !status;
    return status;
}
