/* Which of git's settings cross between the host and a sandbox. Values are as in git/config.h. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/*
 * Whether the host's config may take these values, or with none, lose the key. `host` is that config, with
 * the changes that have been accepted so far.
 */
bool git_config_keys_may_export(const char *key, const json_t *values, const json_t *host);

/* Whether it describes the repository's format, and so is taken only when the host's repository is made. */
bool git_config_keys_is_format(const char *key, const json_t *values);

/* What the sandbox gets for the host's values, as a new reference: no credentials, and nothing that needs the
 * host. */
json_t *git_config_keys_import(const char *key, const json_t *values);

/* Whether a setting of the user's global config comes along. */
bool git_config_keys_is_personal(const char *key);
