/* A folder's entries, as `postern list` and the MCP tool show them. */
#pragma once

#include "sandbox/files/files.h"

/*
 * In a name or a link that is not UTF-8, each stray byte becomes \xNN. The name then has `name_hex` beside
 * it.
 */
json_t *file_entries_json(const struct file_entry *entry);
