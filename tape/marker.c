#include "tape/marker.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_ATOMS = 2000,
    MAX_DEPTH = 32
};

/* Returns the set's last character. A bracket at its start or in [:a name:] does not end it. */
static const char *end_of_set(const char *set)
{
    const char *c = set + 1 + (set[1] == '^');
    for (c += *c == ']'; *c && *c != ']'; c++) {
        const char *end = *c == '[' && c[1] && strchr(":.=", c[1])
                              ? strstr(c + 2, (char[]){c[1], ']', '\0'})
                              : NULL;
        c = end ? end + 1 : c;
    }
    return *c ? c : c - 1;
}

/* Of {n}, {n,}, {,m} or {n,m}, at most. Moves to its last character. */
static int64_t read_copies(const char **brace)
{
    size_t length = strcspn(*brace, "}");
    int64_t most = 0, number = 0;
    for (size_t i = 0; i < length && most <= MAX_ATOMS; i++) {
        number = isdigit((unsigned char)(*brace)[i]) ? 10 * number + (*brace)[i] - '0' : 0;
        most = number > most ? number : most;
    }
    *brace += length - 1 + ((*brace)[length] == '}');
    return most + 1;
}

/* glibc writes out each repetition, and then needs memory by the square of the result. Its
 * back-references, which POSIX does not have here, can recurse without end. */
static int check_size(const char *pattern)
{
    int64_t atoms = 0, last = 0, before_group[MAX_DEPTH], depth = 0;
    for (const char *c = pattern; *c && atoms <= MAX_ATOMS; c++) {
        if (*c == '\\' && c[1] >= '1' && c[1] <= '9')
            return REG_ESUBREG;
        if (*c == '(' && depth == MAX_DEPTH)
            return REG_ESIZE;
        if (strchr("+*?{", *c)) {
            int64_t more = 1 + last * (*c == '{' ? read_copies(&c) - 1 : *c == '+');
            atoms += more;
            last += more;
        } else if (*c == '(') {
            before_group[depth++] = atoms++;
        } else if (*c == ')' && depth) {
            last = atoms - before_group[--depth];
        } else {
            c = *c == '[' ? end_of_set(c) : c + (*c == '\\' && c[1]);
            atoms += last = 1;
        }
    }
    return atoms > MAX_ATOMS ? REG_ESIZE : 0;
}

int tape_compile_marker(regex_t *expression, const char *pattern)
{
    int problem = check_size(pattern);
    return problem ? problem : regcomp(expression, pattern, REG_EXTENDED | REG_NOSUB);
}
