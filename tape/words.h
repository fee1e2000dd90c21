/* Copies the few 64-bit words of a record. */
#pragma once

#include <stdint.h>
#include <string.h>

/* For memcpy(), GCC would emit `rep movs`, which takes longer to start than this takes in all. */
static inline void tape_copy_words(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t word;
        memcpy(&word, (const char *)from + i * sizeof(word), sizeof(word));
        __asm__("" : "+r"(word)); /* or the loop would become a memcpy() again */
        memcpy((char *)to + i * sizeof(word), &word, sizeof(word));
    }
}
