/* A whole image as one file. It is both an OCI layout and what `docker save` writes, so any engine loads it.
 */
#pragma once

#include "docker/recipe.h"

/* `archive` is a regular file, and is left at its start. `architecture` is as uname has it. */
MUST_USE bool image_archive_write(const struct recipe *recipe, const char *name, const char *architecture,
                                  int archive, struct error *error);
