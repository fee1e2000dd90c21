/* These are the limits past which a reader refuses a file. docs/reference/inputs.md gives them to
 * users. */
#pragma once

#include "profile/base/overflow.h"

#include <stdint.h>

#define MEBIBYTE (INT64_C(1) << 20)

#define INPUT_MAX_SIZE (INT64_C(1) << 40)
/* This is protobuf's own limit. */
#define INPUT_MAX_PROTO_SIZE INT32_MAX

/* Deflate can reach a ratio of 1032. The ratio is checked only once this much has been unpacked. */
#define INPUT_MAX_GZIP_RATIO 200
#define INPUT_GZIP_RATIO_FROM (128 * MEBIBYTE)

/* This bounds the bytes from one event or record to the next, and so strings, blanks and the search
 * for a first event. */
#define INPUT_MAX_GAP (256 * MEBIBYTE)

/* Each event gives up to two rows, which have 32-bit positions. */
#define INPUT_MAX_EVENTS 1000000000

#define INPUT_MAX_JSON_DEPTH 65536

/* These are in nanoseconds: 73 years for a time, and a year from the first event to the last. */
#define INPUT_MAX_TIME (INT64_C(1) << 61)
#define INPUT_MAX_SPAN (INT64_C(366) * 24 * 3600 * 1000000000)

/* These messages say what MAX_SUM_OF_FIGURES comes to. */
#define INPUT_TOO_MUCH_TIME "the durations add up to over 36 years"
#define INPUT_TOO_MANY_BYTES "the sizes add up to over an exabyte"
