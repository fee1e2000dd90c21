/* The out-of-memory errors of PyTorch's backend:cudaMallocAsync allocator, which reports nothing to
 * the profiler. They are known by their message, as they are made. Its size is rounded, so we take
 * the one that CUPTI saw, unless the job's memory fraction kept the request from reaching CUDA. */
#include "agent/pytorch/adapter.h"
#include "agent/pytorch/context.h"
#include "agent/pytorch/survey.h"
#include "agent/symbols.h"
#include "cupti/call_watchers.h"
#include "tape/rings.h"

#include <string.h>

/* The constructor of c10::Error, with the present std::string and with the one before C++11. */
#define MAKE_ERROR "_ZN3c105ErrorC2ENS_14SourceLocationE"
#define MAKE_ERROR_NEW_ABI MAKE_ERROR "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define MAKE_ERROR_OLD_ABI MAKE_ERROR "Ss"

#define MESSAGE_START "Allocation on device "
#define REQUEST_START "\nRequested"

struct source_location {
    const char *function, *file;
    uint32_t line;
};

/* Both kinds of std::string begin with a pointer to their text. */
typedef void make_error_function(void *error, struct source_location, const char *const *message);

/* Moves past the digits. Unlike strtol(), this leaves errno alone. */
static int64_t read_number(const char **text)
{
    enum {
        MAX_DIGITS = 9
    };
    int64_t number = 0;
    for (int i = 0; i < MAX_DIGITS && **text >= '0' && **text <= '9'; i++)
        number = number * 10 + *(*text)++ - '0';
    return number;
}

/* Reads "512 bytes" or "1.25 GiB". Returns 0 for anything else. */
static int64_t read_size(const char *text)
{
    static const char *const units[] = {" bytes", " KiB", " MiB", " GiB"};
    int64_t whole = read_number(&text), hundredths = 0;
    if (*text == '.') {
        text++;
        hundredths = read_number(&text);
    }
    for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
        if (strncmp(text, units[i], strlen(units[i])) == 0)
            return (whole << 10 * i) + (hundredths << 10 * i) / 100;
    }
    return 0;
}

static void note_error(const char *message)
{
    if (!tape_rings_are_open() || strncmp(message, MESSAGE_START, strlen(MESSAGE_START)) != 0)
        return;
    survey_want(SURVEY_ALL_TENSORS);
    const char *device = message + strlen(MESSAGE_START), *request = strstr(message, REQUEST_START);
    int64_t bytes = cupti_take_failed_request();
    if (!bytes && request) {
        request += strlen(REQUEST_START);
        bytes = read_size(request + strspn(request, " :"));
    }
    context_update(NULL);
    if (bytes)
        tape_put(TAPE_FAILED_REQUEST,
                 &(struct tape_failed_request){read_number(&device), bytes, true});
}

make_error_function pytorch_make_error EXPORTED_AS(MAKE_ERROR_NEW_ABI);
void pytorch_make_error(void *error, struct source_location where, const char *const *message)
{
    FIND_ORIGINAL(pytorch_make_error, MAKE_ERROR_NEW_ABI, C10_LIBRARY);
    note_error(*message);
    original(error, where, message);
}

make_error_function pytorch_make_error_old_abi EXPORTED_AS(MAKE_ERROR_OLD_ABI);
void pytorch_make_error_old_abi(void *error, struct source_location where,
                                const char *const *message)
{
    FIND_ORIGINAL(pytorch_make_error_old_abi, MAKE_ERROR_OLD_ABI, C10_LIBRARY);
    note_error(*message);
    original(error, where, message);
}
