/* What the readers refuse. docs/inputs.md gives these figures to users. */
#ifndef PROFILE_INPUTS_INPUT_LIMITS_H
#define PROFILE_INPUTS_INPUT_LIMITS_H

#include <stdint.h>

#define MEBIBYTE (INT64_C(1) << 20)

#define INPUT_MAX_SIZE (INT64_C(1) << 40)
/* Protobuf's own limit. */
#define INPUT_MAX_PROTO_SIZE INT32_MAX

/* Deflate can reach 1032. Below the size, any ratio is harmless. */
#define INPUT_MAX_GZIP_RATIO 200
#define INPUT_GZIP_RATIO_FROM (128 * MEBIBYTE)

/* From one event or record to the next. It bounds strings, blanks and the search for a first. */
#define INPUT_MAX_GAP (256 * MEBIBYTE)

/* Each gives up to two rows, which have 32-bit positions. */
#define INPUT_MAX_EVENTS 1000000000

#define INPUT_MAX_JSON_DEPTH 65536

#endif
