/* Recognises the files of profilers that steptape does not read, to say what to do instead. */
#pragma once

#include "profile/base/error.h"

/* Returns -ENOTSUP with a message for such a file, and otherwise 0. */
int foreign_file_refuse(const char *path, struct error *error);

/* Does the same for the first such file in a folder, or in TensorBoard's subfolders of it. */
int foreign_folder_refuse(const char *folder, struct error *error);
