/* Tells the results at the top of a run folder from the user's files of the same names. A hidden
 * file lists each result with its size, its checksum and the tape that it came from. A file that
 * has been edited since is the user's. */
#pragma once

/* Returns the name of the tape folder whose result this is, for the caller to free, or NULL if the
 * file is missing or the user's. */
char *manifest_find(const char *run_folder, const char *name);

/* Lists the file as it is now. */
void manifest_add(const char *run_folder, const char *name, const char *tape);
