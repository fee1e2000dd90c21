/* Where each CPython version keeps what we read without the GIL. */
#ifndef AGENT_PYTHON_LAYOUT_H
#define AGENT_PYTHON_LAYOUT_H

#include <stddef.h>

/* Byte offsets. */
struct python_layout {
    /* In a thread state. On 3.11 and 3.12 it leads to a _PyCFrame, which has the top frame. */
    size_t top_frame;
    ptrdiff_t top_frame_in_c_frame; /* -1 if there is no such step */
    /* In a frame. */
    size_t caller, code, locals;
    size_t instruction; /* a pointer; on 3.10 an int, which counts instructions */
    size_t owner;       /* 0 if frames have none */
    /* In a code object. */
    size_t file, name, line_table, first_line, argument_count, flags;
    size_t instructions; /* 0 on 3.10 */
    /* In a string. */
    size_t ascii_characters, other_characters;
    /* In a code object of 3.10; otherwise 0. After the cells' names is which arguments they hold.
     */
    size_t cells, local_count;
};

extern struct python_layout python_layout;

/* Picks the running version's layout and checks it against what the C API says of the calling
 * thread, which must hold the GIL and be importing a module. Returns why it is unusable, or NULL.
 */
const char *python_choose_layout(void);

#endif
