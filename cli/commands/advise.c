/* `advise` prints the job's findings and tfprof's checks. It holds only the lowest rank's profile
 * in memory. */
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/views/caveats.h"
#include "cli/views/checks.h"
#include "cli/views/findings.h"
#include "cli/views/ranks.h"
#include "profile/analysis/efficiency/efficiency.h"

struct advice {
    struct findings findings;
    /* tfprof's checks go by the lowest rank, and their names point into its profile. */
    struct profile *first;
};

static void take(void *context, struct profile *profile)
{
    struct advice *advice = context;
    findings_add(&advice->findings, profile);
    bool is_first =
        !advice->first || (uint64_t)profile->process.rank < (uint64_t)advice->first->process.rank;
    profile_free(is_first ? advice->first : profile);
    advice->first = is_first ? profile : advice->first;
}

static void print_json(const struct advice *advice, const struct checks *checks)
{
    cJSON *document = cJSON_CreateObject();
    findings_add_json(document, &advice->findings);
    checks_add_json(document, checks);
    ranks_add_caveats_json(document, &advice->findings.ranks);
    json_print(document);
}

static void print_csv(const struct advice *advice, const struct checks *checks)
{
    if (checks->is_of_model)
        checks_print_csv(checks);
    else
        findings_print_csv(stdout, &advice->findings);
    ranks_print_caveats(stderr, &advice->findings.ranks);
}

/* Suggests the command that says more about the largest finding. */
static void print_next(struct options *options, const struct advice *advice)
{
    const struct findings *findings = &advice->findings;
    const char *name = findings_next_command(findings);
    if (!name && efficiency_of(advice->first).covered_ns > 0)
        name = efficiency_command.name;
    if (!name) {
        NEXT(options, &show_command, advice->first->totals.count[TAPE_KERNEL] ? "kernel" : "op");
        return;
    }
    const struct command *next = command_named(name);
    if (next != &ranks_command && arrlen(findings->all) && arrlen(findings->ranks.all) > 1)
        options->rank = findings->all->rank;
    NEXT(options, next, NULL);
}

static void print_text(const struct advice *advice, const struct checks *checks, bool shows_all)
{
    bool is_alone = arrlen(advice->findings.ranks.all) == 1;
    if (is_alone)
        caveats_print_heading(stdout, "", advice->first);
    if (!checks->is_of_model)
        findings_print(stdout, &advice->findings);
    if (checks->is_of_model || shows_all)
        checks_print(checks);
    if (is_alone)
        caveats_print_losses(stdout, advice->first);
    else
        ranks_print_caveats(stdout, &advice->findings.ranks);
}

static int advise(struct options *options, struct input *input)
{
    struct advice advice = {0};
    options->wants_only_tfprof_model = true;
    bool is_loaded = command_load_each(options, take, &advice, input);
    if (is_loaded) {
        findings_finish(&advice.findings);
        struct checks checks = checks_run(advice.first, input->model);
        if (options->json)
            print_json(&advice, &checks);
        else if (options->csv)
            print_csv(&advice, &checks);
        else
            print_text(&advice, &checks, options->all);
        print_next(options, &advice);
        checks_free(&checks);
    }
    profile_free(advice.first);
    findings_free(&advice.findings);
    return is_loaded ? EXIT_DONE : EXIT_BAD_USAGE;
}

const struct command advise_command = {
    "advise",
    "What to change, with the place in your code and the saving",
    "Usage: steptape advise [--all] [--unfold] [--json|--csv] [--rank N] [--pid N] [INPUT...]\n\n"
    "Lists what slows the job or wastes its memory, the largest saving first. Each finding has "
    "its\n"
    "evidence, its place in your code and a remedy.\n"
    "\n"
    "--all adds general checks: how much each GPU is used, ops that have a faster form, and what\n"
    "is most expensive. TensorFlow's profiles get only those.\n" INPUT_HELP "\n"
    "  steptape advise out\n"
    "  steptape advise --all --rank 3 out\n",
    .analyse = advise,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, INPUT_OPTIONS, ALL_OPTION, UNFOLD_OPTION,
                            PEAK_OPTIONS),
};
