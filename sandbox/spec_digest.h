/*
 * The digest by which two sandboxes are compared. It is made of parts, like NAME=VALUE, so that a difference
 * can be shown. Most come from the table of keys. The others are resolved on this machine: real paths, and
 * images' ids.
 */
#pragma once

#include "sandbox/spec.h"

/* Does nothing for a value that is NULL or empty. */
void spec_digest_add_part(struct spec *spec, const char *name, const char *value);

/* The resolved parts that every backend has. The mounts must be final. */
void spec_digest_add_common_parts(struct spec *spec);

/* In order, and in the arena. */
struct string_list spec_digest_parts(const struct spec *spec);
const char *spec_digest_of(struct string_list parts);

/* Adds a line that names the parts that differ, and then one for each. */
void spec_digest_report_differences(const char *name, struct string_list present, struct string_list wanted,
                                    struct error *error);
