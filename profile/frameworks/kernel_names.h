/* Turns a kernel's symbol into a name that people can read, at one of three lengths. The caller
 * frees each text, except those that a cache keeps. */
#pragma once

#include "profile/base/strings.h"

/* A name that is not mangled comes back as it is. So does one of over 1,024 characters, which the
 * C++ runtime refuses. */
char *kernel_demangled(const char *name);

/* Demangled, without return type, parameters or common namespaces. */
char *kernel_brief_name(const char *name);

/* Demangled, without return type, template arguments or parameters. A template that only launches
 * another kernel keeps that one's name, as in cutlass::Kernel2<cutlass_80_simt_sgemm_128x32>. */
char *kernel_short_name(const char *name);

/* Keeps each result in `cache`, an array by string id, until kernel_names_free(). */
const char *kernel_demangled_once(char ***cache, const struct strings *strings, string_id name);
void kernel_names_free(char **cache);
