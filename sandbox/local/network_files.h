#pragma once

#include "sandbox/spec.h"

/* The small files by which a local sandbox's clients find its network. The host's own would lead past the
 * resolver. */

#define NETWORK_FILES_MAX 3

/* After view_build. Appends to `argv`, and to `fds` a descriptor for each file, which the caller closes. */
void network_files_add(const struct spec *spec, struct string_list *argv, int *fds, size_t *fd_count);

/* The address at this place of the synthetic range, as text. */
const char *network_files_address(const struct spec *spec, uint32_t offset);
