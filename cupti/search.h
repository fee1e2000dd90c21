/* Finds the copy of CUPTI that suits the job. Both return a handle from dlopen, or NULL. */
#pragma once

/* The one that the process has already mapped. */
void *cupti_find_mapped(void);

/* Loads one if need be. Warns if there is none, unless the user wants none. */
void *cupti_search(void);
