/* DeerFlow's three calls: `pending`, `deny-pending` and `decide`. */
#pragma once

#include "docker/deerflow/link.h"

/* `words` are the script's arguments. Returns the answer that control.h describes, or NULL. */
json_t *calls_answer(struct channel_link *link, json_t *words);
