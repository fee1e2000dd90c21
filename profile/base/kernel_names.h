/* Kernel names as people read them. The caller frees each result. */
#ifndef PROFILE_BASE_KERNEL_NAMES_H
#define PROFILE_BASE_KERNEL_NAMES_H

/* A name that is not mangled comes back as it is. */
char *kernel_demangled(const char *name);

/* Demangled, without return type, template arguments or parameters. */
char *kernel_short_name(const char *name);

#endif
