/* Knows where each CPython version keeps what frames.h reads without the GIL. */
#pragma once

/* Picks the running version's layout and checks it against what the C API says of the calling
 * thread, which must hold the GIL and be importing a module. Returns why it is unusable, or NULL.
 */
const char *python_choose_layout(void);
