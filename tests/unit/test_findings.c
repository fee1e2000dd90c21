/* What a new entry in one of the tables may leave out, and what it may not. */
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/time_words.h"
#include "profile/frameworks/framework.h"
#include "tests/unit/unit.h"

static void describe_tersely(struct description *text)
{
    text->evidence = text_label("Collections take 8 ms a step.");
}

TEST(a_loss_with_only_its_evidence_still_gives_a_verdict)
{
    const struct finding_kind kind = {"collections", "Collections", .describe = describe_tersely,
                                      .remedy = ""};
    struct findings findings = {.verdict = VERDICT_LOSS};
    arrput(findings.all, ((struct finding){&kind, .rank = NONE, .saving = 8, .whole = 10}));
    arrput(findings.timings, ((struct timing){.rank = NONE}));
    arrput(findings.ranks.all, ((struct rank){.process.rank = NONE}));
    arrput(findings.ranks_by_process, findings.ranks.all);
    findings.loss = findings.all;
    findings.representative = findings.timings;
    assert_string_equal(verdict_text(&findings).text, "Collections: Collections take 8 ms a step.");
    assert_string_equal(verdict_bound(&findings), "collections");
    findings.verdict = VERDICT_GPU_BOUND;
    struct label verdict = verdict_text(&findings);
    assert_memory_equal(verdict.text, "GPU-bound: ", strlen("GPU-bound: "));
    assert_non_null(strstr(verdict.text, ". Collections take 8 ms a step."));
    findings_free(&findings);
}

TEST(every_category_and_part_of_time_has_its_words)
{
    for (const struct category_words *words = category_words;
         words < category_words + CATEGORY_COUNT; words++)
        assert_true(words->key && words->label && words->heading && words->loss);
    for (const struct part_words *words = part_words; words < part_words + COMPARED_PART_COUNT;
         words++)
        assert_true(words->key && words->preposition && words->doing);
}

TEST(every_framework_with_a_name_has_its_advice)
{
    assert_non_null(*frameworks);
    for (const struct framework *const *each = frameworks; *each; each++)
        assert_true(!(*each)->name || ((*each)->fragmentation_remedy && (*each)->why_no_memory &&
                                       (*each)->workers_settings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_with_only_its_evidence_still_gives_a_verdict),
        cmocka_unit_test(every_category_and_part_of_time_has_its_words),
        cmocka_unit_test(every_framework_with_a_name_has_its_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
