#include "host_timers/nvtx_strings.h"
#include "tape/label_patterns.h"
#include "tape/names.h"
#include "tests/unit/unit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *folded(const char *text, enum label_folding folding)
{
    static char out[128];
    out[label_fold(out, text, strlen(text), folding).length] = '\0';
    return out;
}

TEST(counters_ids_and_other_numbers_are_told_apart)
{
    static const char *const cases[][3] = {
        {"step_12", "step_N", "step_N"},
        {"Epoch 3, iter: 40, layer 7", "Epoch N, iter: N, layer 7", "Epoch N, iter: N, layer N"},
        {"12 misstep 5", "12 misstep 5", "N misstep N"},
        {"job 3fa85f64-5717-4562-b3fc-2c963f66afa6/decode", "job N/decode", "job N/decode"},
        {"trace=9C1B00FE", "trace=N", "trace=N"},
        {"at 0x7f3a5c001000", "at N", "at N"},
        {"user a3f9c2", "user a3f9c2", "user N"},
        {"bucket_26214400", "bucket_26214400", "bucket_N"},
        {"decoded facade conv2d", "decoded facade conv2d", "decoded facade convNd"},
        {"", "", ""},
    };
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        assert_string_equal(folded(cases[i][0], LABEL_FOLD_COUNTERS), cases[i][1]);
        assert_string_equal(folded(cases[i][0], LABEL_FOLD_NUMBERS), cases[i][2]);
    }
}

static __attribute__((format(printf, 1, 2))) const char *name_of(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    struct label_name label = tape_intern_label(text, length);
    assert_int_equal(label.is_folded, strcmp(tape_name_text(label.name), text) != 0);
    return tape_name_text(label.name);
}

TEST(a_flood_of_one_form_leaves_other_numbers_alone)
{
    for (int i = 0; i < 2 * TAPE_MAX_NAMES; i++)
        name_of("step_%d/layer_%d", i / 80, i % 80);
    assert_string_equal(name_of("step_0/layer_5"), "step_0/layer_5");
    assert_string_equal(name_of("step_9999999/layer_79"), "step_N/layer_79");
    assert_string_equal(name_of("layer_79"), "layer_79");
}

TEST(a_registered_string_keeps_its_last_number)
{
    uint64_t handles[5000];
    char text[64], scratch[64];
    for (int i = 0; i < 5000; i++) {
        snprintf(text, sizeof(text), "frame %06d of video", i);
        handles[i] = nvtx_register_string(text);
    }
    for (int i = 0; i < 5000; i++) {
        snprintf(text, sizeof(text), "frame %06d of video", i);
        assert_string_equal(nvtx_registered_string(handles[i], scratch, sizeof(scratch)).text,
                            text);
    }
    struct nvtx_string last = nvtx_registered_string(handles[4999], scratch, sizeof(scratch));
    assert_string_equal(tape_name_text(last.label.name), "frame N of video");
}

static const char *word(unsigned number)
{
    static char letters[8];
    for (size_t i = 0; i < sizeof(letters) - 1; i++, number /= 20)
        letters[i] = (char)('g' + number % 20);
    return letters;
}

TEST(no_flood_keeps_out_other_names)
{
    for (unsigned i = 0; i < TAPE_MAX_NAMES; i++)
        name_of("load /data/%s.jpg", word(i));
    assert_string_equal(name_of("load /data/last.jpg"), "load*");
    assert_string_equal(name_of("evaluate"), "evaluate");

    for (unsigned i = 0; i < TAPE_MAX_NAMES; i++) {
        name_of("%s", word(i));
        name_of("%s %u", word(i % 300), i);
        name_of("%s%*s", word(i), i % 50 ? 0 : 3000, "");
    }
    assert_string_equal(name_of("validate"), TAPE_OTHER_LABELS);
    assert_string_equal(name_of("Optimizer.step#Adam8bit.step"), "Optimizer.step#Adam8bit.step");
    for (int use = 0; use < 4; use++)
        name_of("block_3");
    assert_string_equal(name_of("block_3"), "block_3");

    char kernel[64];
    for (int i = 0; i < TAPE_MAX_NAMES / 2; i++) {
        snprintf(kernel, sizeof(kernel), "a kernel with a name of some length, number %d", i);
        assert_string_equal(tape_name_text(tape_intern_string(kernel)), kernel);
    }
    assert_int_equal(tape_names_take_overflows(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_ids_and_other_numbers_are_told_apart),
        cmocka_unit_test(a_flood_of_one_form_leaves_other_numbers_alone),
        cmocka_unit_test(a_registered_string_keeps_its_last_number),
        cmocka_unit_test(no_flood_keeps_out_other_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
