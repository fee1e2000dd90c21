/* simgpu: checks its options, passes them on as SIMGPU_* variables, and becomes the command. */
#include "tests/simgpu/common/base.h"
#include "tests/simgpu/common/catalog.h"
#include "tests/simgpu/replay/saved_format.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

struct choice {
    int cuda_major; /* 0: offer every runtime, and let symbol versions pick. */
    const struct release *cupti;
    bool no_cupti;
};

__attribute__((format(printf, 1, 2), noreturn)) static void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("simgpu: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

__attribute__((format(printf, 1, 2))) static char *formatted(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

static void print_catalog(const char *title, const struct catalog_entry *catalog, size_t count)
{
    printf("\n%s\n", title);
    for (size_t i = 0; i < count; i++) {
        printf("  %-20s %s", catalog[i].name, catalog[i].meaning);
        if (catalog[i].usual)
            printf(" (%" PRId64 ")", catalog[i].usual);
        putchar('\n');
    }
}

static void print_help(void)
{
    puts("Usage: simgpu [OPTION...] -- COMMAND [ARGUMENT...]\n"
         "Runs a CUDA program on simulated GPUs, whose kernels take time and compute nothing.\n"
         "\n"
         "  --cuda 12|13           offer one runtime only (default: the program's own)\n"
         "  --devices N            number of GPUs (1)\n"
         "  --memory SIZE          memory of each, with K, M, G or T (16G)\n"
         "  --ledger FILE          write what ran as JSON lines; %p is the process id\n"
         "  --cupti-version V      behave as that CUPTI (12.8 or 13.2, as the runtime)\n"
         "  --no-cupti             offer no CUPTI\n"
         "  --old-nccl             describe calls to NVTX as NCCL did before 2.25\n"
         "  --quirk NAME[=N]       lose or spoil data as real CUPTI can; repeatable\n"
         "  --seed N               seed of quirks and record order (1)\n"
         "  --allow MISUSE         report that misuse, but go on; repeatable\n"
         "  --replay-buffers FILE  deliver the buffers that libcupti-capture.so saved\n"
         "  --health NAME[=N]      throttle or share the GPU, or make NVML refuse; repeatable\n"
         "  --fault TEXT           make a kernel fault that has TEXT in its mangled name\n"
         "  --fault-launch N       in the Nth run of such a kernel (1)\n"
         "  --fault-delay MS       which first runs this much longer, so the host gets ahead\n"
         "  --fault-error NAME     the sticky error that it leaves (assert)\n"
         "  --fault-records NAME   what CUPTI delivers afterwards (untimed)\n"
         "\n"
         "CUPTI versions");
    for (size_t i = 0; i < RELEASE_COUNT; i++)
        printf("%s %s", i ? "" : " ", release_catalog[i].name);
    putchar('\n');
    print_catalog("Quirks, with N where none is given", quirk_catalog, QUIRK_COUNT);
    print_catalog("Health, with N where none is given", health_catalog, HEALTH_COUNT);
    print_catalog("Misuses, which end the process with status 86", misuse_catalog, MISUSE_COUNT);
    print_catalog("Errors of a fault, with their codes", fault_error_catalog, FAULT_ERROR_COUNT);
    print_catalog("Records after a fault", fault_records_catalog, FAULT_RECORDS_COUNT);
}

static void append_variable(const char *name, const char *separator, const char *item)
{
    const char *old = getenv(name);
    char *joined = old && *old ? formatted("%s%s%s", old, separator, item) : formatted("%s", item);
    setenv(name, joined, 1);
    free(joined);
}

static void set_number(const char *variable, const char *option, const char *text, int64_t most)
{
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (errno || end[unit != NULL] || value < 1 || value > most >> shift)
        fail("%s takes a number from 1 to %" PRId64 ", not '%s'", option, most, text);
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, value << shift);
    setenv(variable, digits, 1);
}

/* The command may change its directory. */
static void set_path(const char *variable, const char *path)
{
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof(folder)))
        fail("cannot name the current directory: %s", strerror(errno));
    char *absolute = *path == '/' ? formatted("%s", path) : formatted("%s/%s", folder, path);
    setenv(variable, absolute, 1);
    free(absolute);
}

/* Processes append, so that several can share one file. */
static void choose_ledger(const char *path)
{
    char *copy = formatted("%s", path);
    const char *folder = dirname(copy);
    if (access(folder, W_OK) != 0)
        fail("cannot write a ledger in %s: %s", folder, strerror(errno));
    free(copy);
    if (truncate(path, 0) != 0 && errno != ENOENT && errno != EINVAL)
        fail("cannot empty %s: %s", path, strerror(errno));
    set_path("SIMGPU_LEDGER", path);
}

/* Updates of a release differ in the last two digits of their version, from CUDA 13. */
static const struct release *release_of_saved_buffers(const char *path)
{
    struct saved_header header;
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("cannot read %s: %s", path, strerror(errno));
    if (fread(&header, sizeof(header), 1, file) != 1 ||
        memcmp(header.magic, SAVED_MAGIC, sizeof(header.magic)) != 0 ||
        header.format_version != SAVED_FORMAT_VERSION)
        fail("%s was not written by libcupti-capture.so", path);
    fclose(file);
    for (size_t i = 0; i < RELEASE_COUNT; i++) {
        const struct release *release = &release_catalog[i];
        if (release->soname_major == 12 ? header.cupti_version <= release->api_version
                                        : header.cupti_version / 100 == release->api_version / 100)
            return release;
    }
    fail("%s is from CUPTI version %u, whose records simgpu does not know", path,
         header.cupti_version);
}

static void add_named(const char *variable, const char *what, const struct catalog_entry *catalog,
                      size_t count, const char *item)
{
    int64_t values[QUIRK_COUNT + HEALTH_COUNT + MISUSE_COUNT];
    if (!*item || catalog_parse(catalog, count, item, values))
        fail("'%s' is not a valid %s; see simgpu --help", item, what);
    append_variable(variable, ",", item);
}

static void set_named(const char *variable, const char *option, const struct catalog_entry *catalog,
                      size_t count, const char *name)
{
    if (catalog_find(catalog, count, name) < 0)
        fail("%s does not take '%s'; see simgpu --help", option, name);
    setenv(variable, name, 1);
}

static void take_option(int letter, const char *value, struct choice *choice)
{
    switch (letter) {
    case 'c':
        if (strcmp(value, "12") != 0 && strcmp(value, "13") != 0)
            fail("--cuda takes 12 or 13, not '%s'", value);
        choice->cuda_major = value[1] == '2' ? 12 : 13;
        break;
    case 'd':
        set_number("SIMGPU_DEVICES", "--devices", value, MAX_DEVICES);
        break;
    case 'm':
        set_number("SIMGPU_MEMORY", "--memory", value, INT64_C(1) << 40);
        break;
    case 's':
        set_number("SIMGPU_SEED", "--seed", value, INT64_MAX);
        break;
    case 'l':
        choose_ledger(value);
        break;
    case 'v':
        choice->cupti = release_find(value);
        if (!choice->cupti)
            fail("there is no CUPTI '%s'; see simgpu --help", value);
        break;
    case 'n':
        choice->no_cupti = true;
        break;
    case 'o':
        setenv("SIMGPU_OLD_NCCL", "1", 1);
        break;
    case 'q':
        add_named("SIMGPU_QUIRKS", "quirk", quirk_catalog, QUIRK_COUNT, value);
        break;
    case 'H':
        add_named("SIMGPU_HEALTH", "health", health_catalog, HEALTH_COUNT, value);
        break;
    case 'a':
        add_named("SIMGPU_ALLOW", "misuse", misuse_catalog, MISUSE_COUNT, value);
        break;
    case 'r':
        choice->cupti = release_of_saved_buffers(value);
        set_path("SIMGPU_BUFFERS", value);
        break;
    case 'f':
        setenv("SIMGPU_FAULT", value, 1);
        break;
    case 'L':
        set_number("SIMGPU_FAULT_LAUNCH", "--fault-launch", value, INT64_MAX);
        break;
    case 'D':
        set_number("SIMGPU_FAULT_DELAY", "--fault-delay", value, INT32_MAX);
        break;
    case 'E':
        set_named("SIMGPU_FAULT_ERROR", "--fault-error", fault_error_catalog, FAULT_ERROR_COUNT,
                  value);
        break;
    case 'R':
        set_named("SIMGPU_FAULT_RECORDS", "--fault-records", fault_records_catalog,
                  FAULT_RECORDS_COUNT, value);
        break;
    case 'h':
        print_help();
        exit(0);
    default:
        fail("see simgpu --help");
    }
}

static struct choice parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"cuda", required_argument, NULL, 'c'},
        {"devices", required_argument, NULL, 'd'},
        {"memory", required_argument, NULL, 'm'},
        {"ledger", required_argument, NULL, 'l'},
        {"cupti-version", required_argument, NULL, 'v'},
        {"no-cupti", no_argument, NULL, 'n'},
        {"old-nccl", no_argument, NULL, 'o'},
        {"quirk", required_argument, NULL, 'q'},
        {"health", required_argument, NULL, 'H'},
        {"seed", required_argument, NULL, 's'},
        {"allow", required_argument, NULL, 'a'},
        {"replay-buffers", required_argument, NULL, 'r'},
        {"fault", required_argument, NULL, 'f'},
        {"fault-launch", required_argument, NULL, 'L'},
        {"fault-delay", required_argument, NULL, 'D'},
        {"fault-error", required_argument, NULL, 'E'},
        {"fault-records", required_argument, NULL, 'R'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct choice choice = {0};
    for (int letter; (letter = getopt_long(argc, argv, "+h", options, NULL)) != -1;)
        take_option(letter, optarg, &choice);
    if (optind == argc)
        fail("no command given; see simgpu --help");
    if (!choice.cupti && choice.cuda_major)
        choice.cupti = release_for_major(choice.cuda_major);
    return choice;
}

static void find_libraries(char folder[PATH_MAX])
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        fail("cannot find my own file: %s", strerror(errno));
    char *guess = formatted("%s/../lib/simgpu", dirname(self));
    if (!realpath(guess, folder))
        fail("cannot find the stand-ins in %s: %s", guess, strerror(errno));
    if (strpbrk(folder, ": "))
        fail("LD_PRELOAD cannot name %s, which holds a space or a colon", folder);
    free(guess);
}

/* Stand-ins go last, so that a tool that is already preloaded can interpose them. Frees `path`. */
static void preload(char *path, bool required)
{
    if (access(path, R_OK) == 0)
        append_variable("LD_PRELOAD", ":", path);
    else if (required)
        fail("%s was not built", path);
    free(path);
}

static void preload_cupti(const char *folder, const struct release *release)
{
    preload(formatted("%s/%s/libcupti.so.%d", folder, release->name, release->soname_major), true);
}

static void preload_stand_ins(const char *folder, const struct choice *choice)
{
    int64_t quirks[QUIRK_COUNT] = {0};
    catalog_parse(quirk_catalog, QUIRK_COUNT, getenv("SIMGPU_QUIRKS"), quirks);
    if (quirks[QUIRK_CLOCK_STEP])
        preload(formatted("%s/libsimgpu-clock.so", folder), true);
    preload(formatted("%s/libcuda.so.1", folder), true);
    preload(formatted("%s/libsimgpu-libraries.so", folder), true);
    preload(formatted("%s/libsimgpu-discovery.so", folder), true);
    preload(formatted("%s/libnvidia-ml.so.1", folder), true);

    /* The newest goes first, and so gets the calls that name no symbol version. */
    for (int major = 13; major >= 12; major--) {
        bool chosen = major == choice->cuda_major;
        if (chosen || !choice->cuda_major)
            preload(formatted("%s/%d/libcudart.so.%d", folder, major, major), chosen);
        if (!choice->cupti && !choice->no_cupti)
            preload_cupti(folder, release_for_major(major));
    }
    if (choice->cupti && !choice->no_cupti) {
        preload_cupti(folder, choice->cupti);
        setenv("SIMGPU_CUPTI", choice->cupti->name, 1);
    }
}

int main(int argc, char **argv)
{
    char folder[PATH_MAX];
    struct choice choice = parse_options(argc, argv);
    find_libraries(folder);
    preload_stand_ins(folder, &choice);
    /* Triton links its launchers against the driver, which it looks for on disk. */
    setenv("TRITON_LIBCUDA_PATH", folder, 1);
    /* Left to choose, JAX looks for a TPU, and falls back on the CPU if CUDA fails to start. */
    setenv("JAX_PLATFORMS", "cuda,cpu", 0);

    execvp(argv[optind], argv + optind);
    int cause = errno;
    fprintf(stderr, "simgpu: cannot run %s: %s\n", argv[optind], strerror(cause));
    return cause == ENOENT ? 127 : 126;
}
