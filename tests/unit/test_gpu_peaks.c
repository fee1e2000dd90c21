/* The source is included, so that every row of its table can be checked. */
#include "profile/analysis/efficiency/gpu_peaks.c" /* NOLINT(bugprone-suspicious-include) */
#include "profile/model/values.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#define GIB (INT64_C(1) << 30)

static void assert_near(double value, double expected)
{
    if (fabs(value - expected) > 0.015 * expected)
        fail_msg("%g is not near %g", value, expected);
}

TEST(real_names_are_known)
{
    static const struct {
        const char *name, *model;
        int64_t memory_bytes;
    } gpus[] = {
        {"Tesla V100-SXM2-32GB", "V100 SXM2", 34089730048},
        {"NVIDIA Tesla V100-SXM2-16GB", "V100 SXM2", NONE},
        {"Tesla V100-DGXS-32GB", "V100 DGXS", 34084028416},
        {"Tesla V100S-PCIE-32GB", "V100S", 0},
        {"A100-SXM4-40GB", "A100 SXM 40GB", 0},
        {"NVIDIA A100-PG509-200", "A100 SXM 40GB", 42297524224},
        {"NVIDIA PG509-210", "A100 SXM 80GB", 0},
        {"NVIDIA A10", "A10", 0},
        {"NVIDIA A10G", "A10G", 0},
        {"NVIDIA L40", "L40", 0},
        {"NVIDIA L40S", "L40S", 0},
        {"NVIDIA H100 80GB HBM3", "H100 SXM", NONE},
        {"NVIDIA H20", "H20", 0},
        {"NVIDIA H200", "H200", 0},
        {"NVIDIA GH200 480GB", "GH200 96GB", 0},
        {"NVIDIA GH200 96GB HBM3", "GH200 96GB", 0},
        {"NVIDIA GB200", "GB200", 0},
        {"NVIDIA B200", "B200", 191503138816},
        {"NVIDIA GeForce RTX 4090 D", "RTX 4090 D", 0},
        {"NVIDIA GeForce RTX 3080", "RTX 3080 10GB", 97 * GIB / 10},
        {"NVIDIA GeForce RTX 3080", "RTX 3080 12GB", 116 * GIB / 10},
        {"AMD Instinct MI210", "MI210", 68702699520},
        {"AMD Instinct MI300X", "MI300X", 206141652992},
    };
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        assert_string_equal(gpu_peaks_of(gpus[i].name, gpus[i].memory_bytes).model ?: "unknown",
                            gpus[i].model);
}

TEST(look_alikes_are_unknown)
{
    static const char *const names[] = {
        NULL,
        "",
        "NVIDIA ",
        "NVIDIA RTX A1000",
        "NVIDIA RTX A400",
        "NVIDIA T400",
        "NVIDIA A10-24Q",
        "GRID A100-4C",
        "NVIDIA A100-SXM-64GB",
        "NVIDIA A100-SXM4-40GB MIG 1g.5gb",
        "NVIDIA H100 80GB HBM3 MIG 3g.40gb",
        "NVIDIA H100",
        "NVIDIA GeForce RTX 4090 Laptop GPU",
        "NVIDIA GeForce RTX 5090 D",
        "NVIDIA RTX A5000 Laptop GPU",
        "Quadro RTX 6000",
        "AMD Radeon Graphics",
        "AMD Instinct MI250X/MI250",
        /* These two are known only with another size of memory. */
        "NVIDIA GeForce RTX 3080",
        "AMD Instinct MI300X",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct gpu_peaks peaks = gpu_peaks_of(names[i], 24 * GIB);
        assert_null(peaks.model);
        assert_true(peaks.flops[PRECISION_FLOAT16] == 0 && peaks.bytes_per_second == 0);
    }
    assert_null(gpu_peaks_of("NVIDIA GeForce RTX 3080", NONE).model);
}

TEST(datasheets_agree_with_the_units_and_their_clock)
{
    static const struct {
        const char *name;
        double units, megahertz, operations_per_cycle;
    } gpus[] = {
        {"V100-SXM2-16GB", 80, 1530, 1024},
        {"V100-PCIE-16GB", 80, 1380, 1024},
        {"V100S-PCIE-32GB", 80, 1597, 1024},
        {"T4", 40, 1590, 1024},
        {"A100-SXM4-80GB", 108, 1410, 2048},
        {"A30", 56, 1440, 2048},
        {"A10", 72, 1695, 1024},
        {"A40", 84, 1740, 1024},
        {"L4", 58, 2040, 1024},
        {"L40", 142, 2490, 512},
        {"L40S", 142, 2520, 1024},
        {"H100 80GB HBM3", 132, 1830, 4096},
        {"H100 PCIe", 114, 1620, 4096},
        {"AMD Instinct MI210", 104, 1700, 1024},
    };
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        assert_near(gpu_peaks_of(gpus[i].name, 0).flops[PRECISION_FLOAT16],
                    gpus[i].units * gpus[i].megahertz * 1e6 * gpus[i].operations_per_cycle);
    struct gpu_peaks geforce = gpu_peaks_of("NVIDIA GeForce RTX 4090", 0);
    assert_near(geforce.flops[PRECISION_BFLOAT16], 165.2e12);
    assert_near(geforce.bytes_per_second, 21e9 * 384 / 8);
    assert_int_equal(geforce.cache_bytes, 72 << 20);
}

static struct gpu_peaks peaks_of_row(const struct gpu_row *row, size_t name)
{
    return gpu_peaks_of(row->names[name], (int64_t)row->memory_gibibytes * GIB);
}

TEST(every_row_is_reached_and_its_precisions_are_in_proportion)
{
    for (const struct gpu_row *row = gpu_rows; row < gpu_rows + COUNT_OF(gpu_rows); row++) {
        for (size_t i = 0; i < COUNT_OF(row->names) && row->names[i]; i++)
            assert_ptr_equal(peaks_of_row(row, i).model, row->model);
        struct gpu_peaks peaks = peaks_of_row(row, 0);
        const double *flops = peaks.flops, half = flops[PRECISION_FLOAT16];
        assert_true(flops[PRECISION_NONE] == 0 && half > 1.9 * flops[PRECISION_FLOAT32]);
        assert_true(flops[PRECISION_FLOAT64] <= flops[PRECISION_FLOAT32]);
        assert_near(flops[PRECISION_BFLOAT16] ?: half, half);
        assert_near(flops[PRECISION_TF32] ?: half / 2, half / 2);
        assert_near(flops[PRECISION_FLOAT8] ?: 2 * half, 2 * half);
    }
}

static void write_figure(FILE *out, double figure)
{
    if (figure > 0)
        fprintf(out, " %g |", figure);
    else
        fputs(" - |", out);
}

/* Returns the row as the manual has it, up to its sources. The caller frees it. */
static char *as_markdown(const struct gpu_row *row)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct gpu_peaks peaks = peaks_of_row(row, 0);
    fprintf(out, "| %s | ", peaks.model);
    for (size_t i = 0; i < COUNT_OF(row->names) && row->names[i]; i++)
        fprintf(out, "%s`%s`", i ? ", " : "", row->names[i]);
    fputs(" |", out);
    for (size_t i = 0; i < COUNT_OF(column_precisions); i++)
        write_figure(out, peaks.flops[column_precisions[i]] / 1e12);
    write_figure(out, peaks.bytes_per_second / 1e9);
    write_figure(out, (double)peaks.cache_bytes / (1 << 20));
    fclose(out);
    return text;
}

TEST(the_manual_has_the_same_table)
{
    FILE *page = fopen(GPU_PEAKS_PAGE, "r");
    assert_non_null(page);
    char line[512];
    while (fgets(line, sizeof(line), page) && strncmp(line, "|---", 4) != 0)
        continue;
    for (size_t i = 0; i < COUNT_OF(gpu_rows); i++) {
        char *expected = as_markdown(&gpu_rows[i]);
        assert_non_null(fgets(line, sizeof(line), page));
        line[strlen(expected)] = '\0';
        assert_string_equal(line, expected);
        free(expected);
    }
    assert_non_null(fgets(line, sizeof(line), page));
    assert_string_equal(line, "\n");
    fclose(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_names_are_known),
        cmocka_unit_test(look_alikes_are_unknown),
        cmocka_unit_test(datasheets_agree_with_the_units_and_their_clock),
        cmocka_unit_test(every_row_is_reached_and_its_precisions_are_in_proportion),
        cmocka_unit_test(the_manual_has_the_same_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
