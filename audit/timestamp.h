/* Times as the log writes them. They have one width, so their order is that of their bytes. */
#pragma once

#include "base/slice.h"

#define TIMESTAMP_LENGTH (sizeof "2026-01-05T10:00:00.123Z" - 1)

/* All zeros is none. */
struct timestamp {
    char text[TIMESTAMP_LENGTH + 1];
};

bool timestamp_is_well_formed(struct slice text);

/* For a text that is well formed. */
struct timestamp timestamp_of(struct slice text);

/* Milliseconds since 1970. */
int64_t timestamp_to_ms(const struct timestamp *timestamp);
struct timestamp timestamp_from_ms(int64_t ms);

/* An age like 90m, 2h or 7d; or a date, perhaps with a time and a zone, and otherwise in UTC. */
MUST_USE bool timestamp_parse(struct slice text, int64_t now_ms, struct timestamp *timestamp);

#define TIMESTAMP_HINT "write an age like 30m, 2h or 7d, or a time in UTC like 2026-01-05 or 2026-01-05T10:00"
