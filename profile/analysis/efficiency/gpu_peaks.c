#include "profile/analysis/efficiency/gpu_peaks.h"

#include "profile/base/containers.h"

#include <math.h>
#include <string.h>

/* A driver keeps some of the memory for itself. */
#define MEMORY_TOLERANCE 0.08

static const enum precision column_precisions[] = {
    PRECISION_FLOAT64,  PRECISION_FLOAT32, PRECISION_TF32, PRECISION_FLOAT16,
    PRECISION_BFLOAT16, PRECISION_FLOAT8,  PRECISION_INT8, PRECISION_FLOAT4};

/* docs/reference/gpu-peaks.md has the same rows in the same order, which a unit test checks. */
static const struct gpu_row {
    const char *model;
    const char *names[3]; /* without "NVIDIA " and "Tesla ", which depend on the driver's age */
    double teraflops[COUNT_OF(column_precisions)];
    double gigabytes_per_second, cache_mebibytes;
    double memory_gibibytes; /* only where the name does not tell the model; else 0 */
} gpu_rows[] = {
    /* clang-format off */
    {"V100 SXM2", {"V100-SXM2-16GB", "V100-SXM2-32GB"}, {7.8, 15.7, 0, 125, 0, 0, 0, 0}, 897, 6, 0},
    {"V100 SXM3", {"V100-SXM3-32GB"}, {8.2, 16.4, 0, 130.8, 0, 0, 0, 0}, 981, 6, 0},
    {"V100 DGXS", {"V100-DGXS-16GB", "V100-DGXS-32GB"}, {7.8, 15.7, 0, 125, 0, 0, 0, 0}, 897, 6, 0},
    {"V100 PCIe", {"V100-PCIE-16GB", "V100-PCIE-32GB"}, {7, 14, 0, 112, 0, 0, 0, 0}, 897, 6, 0},
    {"V100S", {"V100S-PCIE-32GB"}, {8.2, 16.4, 0, 130, 0, 0, 0, 0}, 1130, 6, 0},
    {"T4", {"T4"}, {0.25, 8.1, 0, 65, 0, 0, 130, 0}, 320, 4, 0},
    {"A100 SXM 40GB", {"A100-SXM4-40GB", "A100-PG509-200"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 1555, 40, 0},
    {"A100 SXM 80GB", {"A100-SXM4-80GB", "PG509-210"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 2039, 40, 0},
    {"A100 PCIe 40GB", {"A100-PCIE-40GB"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 1555, 40, 0},
    {"A100 PCIe 80GB", {"A100 80GB PCIe"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 1935, 40, 0},
    {"A800 SXM 80GB", {"A800-SXM4-80GB"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 2039, 40, 0},
    {"A800 PCIe 40GB", {"A800 40GB Active"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 1555, 40, 0},
    {"A800 PCIe 80GB", {"A800 80GB PCIe", "A800 80GB PCIe LC"}, {19.5, 19.5, 156, 312, 312, 0, 624, 0}, 1935, 40, 0},
    {"A30", {"A30"}, {10.3, 10.3, 82.6, 165, 165, 0, 330, 0}, 933, 24, 0},
    {"A10", {"A10"}, {0, 31.2, 62.5, 125, 125, 0, 250, 0}, 600, 6, 0},
    {"A10G", {"A10G"}, {0, 35, 35, 70, 70, 0, 0, 0}, 600, 6, 0},
    {"A40", {"A40"}, {0.58, 37.4, 74.8, 149.7, 149.7, 0, 299.3, 0}, 696, 6, 0},
    {"L4", {"L4"}, {0.47, 30.3, 60, 121, 121, 242, 242, 0}, 300, 48, 0},
    {"L40", {"L40"}, {1.41, 90.5, 90.5, 181, 181, 362, 362, 0}, 864, 96, 0},
    {"L40S", {"L40S"}, {1.43, 91.6, 183, 362, 362, 733, 733, 0}, 864, 96, 0},
    {"H100 SXM", {"H100 80GB HBM3"}, {66.9, 66.9, 494.7, 989.4, 989.4, 1978.9, 1978.9, 0}, 3350, 50, 0},
    {"H100 PCIe", {"H100 PCIe"}, {51.2, 51.2, 378, 756, 756, 1513, 1513, 0}, 2000, 50, 0},
    {"H100 NVL", {"H100 NVL"}, {60.3, 60.3, 417.5, 835, 835, 1670, 1670, 0}, 3900, 50, 0},
    {"H800 SXM", {"H800"}, {0, 66.9, 494.7, 989.4, 989.4, 1978.9, 1978.9, 0}, 3350, 50, 0},
    {"H800 PCIe", {"H800 PCIe"}, {0, 51.2, 378, 756, 756, 1513, 1513, 0}, 2000, 50, 0},
    {"H20", {"H20"}, {0, 0, 74, 148, 148, 296, 296, 0}, 4000, 0, 0},
    {"H20 141GB", {"H20-3e"}, {0, 0, 74, 148, 148, 296, 296, 0}, 4800, 0, 0},
    {"H200", {"H200"}, {66.9, 66.9, 494.7, 989.4, 989.4, 1978.9, 1978.9, 0}, 4800, 50, 0},
    {"H200 NVL", {"H200 NVL"}, {60.3, 60.3, 417.5, 835, 835, 1670, 1670, 0}, 4800, 50, 0},
    {"GH200 96GB", {"GH200 120GB", "GH200 480GB", "GH200 96GB HBM3"}, {66.9, 66.9, 494.7, 989.4, 989.4, 1978.9, 1978.9, 0}, 4000, 60, 0},
    {"GH200 144GB", {"GH200 144G HBM3e"}, {66.9, 66.9, 494.7, 989.4, 989.4, 1978.9, 1978.9, 0}, 4900, 60, 0},
    {"B200", {"B200"}, {37, 75, 1125, 2250, 2250, 4500, 4500, 9000}, 7700, 126, 0},
    {"GB200", {"GB200"}, {0, 80, 1250, 2500, 2500, 5000, 5000, 10000}, 8000, 126, 0},
    {"B300", {"B300 SXM6 AC"}, {1.2, 77, 1125, 2250, 2250, 4500, 0, 0}, 8000, 0, 0},
    {"GB300", {"GB300"}, {1.3, 80, 1250, 2500, 2500, 5000, 165, 0}, 8000, 0, 0},
    {"RTX 2080 Ti", {"GeForce RTX 2080 Ti"}, {0.42, 13.4, 0, 53.8, 0, 0, 215.2, 0}, 616, 5.5, 0},
    {"RTX 3060 8GB", {"GeForce RTX 3060"}, {0.2, 12.7, 12.7, 25.5, 25.5, 0, 101.9, 0}, 240, 3, 8},
    {"RTX 3060 12GB", {"GeForce RTX 3060"}, {0.2, 12.7, 12.7, 25.5, 25.5, 0, 101.9, 0}, 360, 3, 12},
    {"RTX 3060 Ti", {"GeForce RTX 3060 Ti"}, {0.25, 16.2, 16.2, 32.4, 32.4, 0, 129.6, 0}, 0, 4, 0},
    {"RTX 3070", {"GeForce RTX 3070"}, {0.32, 20.3, 20.3, 40.6, 40.6, 0, 162.5, 0}, 448, 4, 0},
    {"RTX 3070 Ti", {"GeForce RTX 3070 Ti"}, {0.34, 21.7, 21.7, 43.5, 43.5, 0, 174, 0}, 608, 4, 0},
    {"RTX 3080 10GB", {"GeForce RTX 3080"}, {0.47, 29.8, 29.8, 59.5, 59.5, 0, 238.1, 0}, 760, 5, 10},
    {"RTX 3080 12GB", {"GeForce RTX 3080"}, {0.48, 30.6, 30.6, 61.3, 61.3, 0, 245.1, 0}, 912, 6, 12},
    {"RTX 3080 Ti", {"GeForce RTX 3080 Ti"}, {0.53, 34.1, 34.1, 68.2, 68.2, 0, 272.8, 0}, 912, 6, 0},
    {"RTX 3090", {"GeForce RTX 3090"}, {0.56, 35.6, 35.6, 71.2, 71.2, 0, 284.7, 0}, 936, 6, 0},
    {"RTX 3090 Ti", {"GeForce RTX 3090 Ti"}, {0.62, 40, 40, 80, 80, 0, 320, 0}, 1008, 6, 0},
    {"RTX 4060", {"GeForce RTX 4060"}, {0.24, 15.1, 15.1, 30.2, 30.2, 60.5, 120.9, 0}, 272, 24, 0},
    {"RTX 4060 Ti", {"GeForce RTX 4060 Ti"}, {0.34, 22.1, 22.1, 44.1, 44.1, 88.3, 176.5, 0}, 288, 32, 0},
    {"RTX 4070", {"GeForce RTX 4070"}, {0.46, 29.1, 29.1, 58.3, 58.3, 116.6, 233.2, 0}, 504, 36, 0},
    {"RTX 4070 SUPER", {"GeForce RTX 4070 SUPER"}, {0.55, 35.5, 35.5, 71, 71, 141.9, 283.9, 0}, 504, 48, 0},
    {"RTX 4070 Ti", {"GeForce RTX 4070 Ti"}, {0.63, 40.1, 40.1, 80.2, 80.2, 160.4, 320.7, 0}, 504, 48, 0},
    {"RTX 4070 Ti SUPER", {"GeForce RTX 4070 Ti SUPER"}, {0.69, 44.1, 44.1, 88.2, 88.2, 176.4, 352.8, 0}, 672, 48, 0},
    {"RTX 4080", {"GeForce RTX 4080"}, {0.76, 48.7, 48.7, 97.5, 97.5, 194.9, 389.9, 0}, 717, 64, 0},
    {"RTX 4080 SUPER", {"GeForce RTX 4080 SUPER"}, {0.82, 52.2, 52.2, 104.4, 104.4, 208.9, 417.8, 0}, 736, 64, 0},
    {"RTX 4090 D", {"GeForce RTX 4090 D"}, {1.15, 73.5, 73.5, 147.1, 147.1, 294.2, 588.3, 0}, 1008, 72, 0},
    {"RTX 4090", {"GeForce RTX 4090"}, {1.29, 82.6, 82.6, 165.2, 165.2, 330.3, 660.6, 0}, 1008, 72, 0},
    {"RTX 5060", {"GeForce RTX 5060"}, {0.3, 19.2, 19.2, 38.4, 38.4, 76.7, 153.4, 306.8}, 448, 32, 0},
    {"RTX 5060 Ti", {"GeForce RTX 5060 Ti"}, {0.37, 23.7, 23.7, 47.4, 47.4, 94.8, 189.6, 379.3}, 448, 32, 0},
    {"RTX 5070", {"GeForce RTX 5070"}, {0.48, 30.9, 30.9, 61.7, 61.7, 123.5, 246.9, 493.9}, 672, 48, 0},
    {"RTX 5070 Ti", {"GeForce RTX 5070 Ti"}, {0.69, 43.9, 43.9, 87.9, 87.9, 175.8, 351.5, 703}, 896, 48, 0},
    {"RTX 5080", {"GeForce RTX 5080"}, {0.88, 56.3, 56.3, 112.6, 112.6, 225.1, 450.2, 900.4}, 960, 64, 0},
    {"RTX 5090", {"GeForce RTX 5090"}, {1.64, 104.8, 104.8, 209.5, 209.5, 419, 838, 1676}, 1792, 96, 0},
    {"RTX A4000", {"RTX A4000"}, {0.3, 19.2, 38.3, 76.7, 76.7, 0, 153.4, 0}, 448, 4, 0},
    {"RTX A4500", {"RTX A4500"}, {0.37, 23.7, 47.3, 94.6, 94.6, 0, 189.2, 0}, 640, 6, 0},
    {"RTX A5000", {"RTX A5000"}, {0.43, 27.8, 55.5, 111.1, 111.1, 0, 222.2, 0}, 768, 6, 0},
    {"RTX A5500", {"RTX A5500"}, {0.53, 34.1, 68.2, 136.4, 136.4, 0, 272.8, 0}, 768, 6, 0},
    {"RTX A6000", {"RTX A6000"}, {0.6, 38.7, 77.4, 154.8, 154.8, 0, 309.7, 0}, 768, 6, 0},
    {"RTX 6000 Ada", {"RTX 6000 Ada Generation"}, {1.42, 91.1, 182.1, 364.2, 364.2, 728.5, 728.5, 0}, 960, 96, 0},
    {"RTX PRO 6000", {"RTX PRO 6000 Blackwell Workstation Edition"}, {1.97, 126, 251.9, 503.8, 503.8, 1007.6, 1007.6, 2015.2}, 1792, 128, 0},
    {"RTX PRO 6000 Max-Q", {"RTX PRO 6000 Blackwell Max-Q Workstation Edition"}, {1.71, 109.7, 219.5, 438.9, 438.9, 877.9, 877.9, 1755.7}, 1792, 128, 0},
    {"RTX PRO 6000 Server", {"RTX PRO 6000 Blackwell Server Edition"}, {1.88, 120, 240, 480, 480, 960, 960, 1920}, 1597, 128, 0},
    {"MI210", {"AMD Instinct MI210"}, {45.3, 45.3, 0, 181, 181, 0, 181, 0}, 1638, 0, 0},
    {"MI250, one die", {"AMD Instinct MI250"}, {45.3, 45.3, 0, 181, 181, 0, 181, 0}, 1638, 0, 0},
    {"MI250X, one die", {"AMD Instinct MI250X"}, {47.9, 47.9, 0, 191.5, 191.5, 0, 191.5, 0}, 1638, 0, 0},
    {"MI300X", {"AMD Instinct MI300X"}, {163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9, 0}, 5300, 32, 192},
    /* clang-format on */
};

static const char *without_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

static bool is_model(const struct gpu_row *row, const char *name, int64_t memory_bytes)
{
    if (row->memory_gibibytes > 0 &&
        fabs(ldexp((double)memory_bytes, -30) / row->memory_gibibytes - 1) > MEMORY_TOLERANCE)
        return false;
    for (size_t i = 0; i < COUNT_OF(row->names); i++) {
        if (row->names[i] && strcmp(row->names[i], name) == 0)
            return true;
    }
    return false;
}

struct gpu_peaks gpu_peaks_of(const char *name, int64_t memory_bytes)
{
    name = without_prefix(without_prefix(name ? name : "", "NVIDIA "), "Tesla ");
    for (const struct gpu_row *row = gpu_rows; row < gpu_rows + COUNT_OF(gpu_rows); row++) {
        if (!is_model(row, name, memory_bytes))
            continue;
        struct gpu_peaks peaks = {.model = row->model,
                                  .bytes_per_second = row->gigabytes_per_second * 1e9,
                                  .cache_bytes = (int64_t)ldexp(row->cache_mebibytes, 20)};
        for (size_t i = 0; i < COUNT_OF(column_precisions); i++)
            peaks.flops[column_precisions[i]] = row->teraflops[i] * 1e12;
        return peaks;
    }
    return (struct gpu_peaks){0};
}
