/* Remembers what a survey has found out about each kind of record, since most kinds recur in every block. */
#pragma once

#include "approval/gateway/activity/log_index.h"

#define KIND_CACHE_SLOTS 65536

/* What a record adds to in the chart. */
enum series {
    SERIES_ALLOWED,
    SERIES_WOULD_DENY,
    SERIES_DENIED,
    SERIES_CUT,
    SERIES_REQUESTS_REFUSED,
    SERIES_NONE
};

struct kind {
    struct slice text;
    bool is_judged; /* so the next three are set */
    bool is_listed;
    enum series series;
    uint64_t times;
    uint64_t rows; /* in the period */
};

/* All zeros is empty. */
struct kind_cache {
    struct kind *slots[KIND_CACHE_SLOTS];
    size_t bytes;
};

/* Adds it if it is new. NULL if there is no room. */
struct kind *kind_cache_find(struct kind_cache *cache, struct log_index_kind wanted);

void kind_cache_empty(struct kind_cache *cache, void (*take)(void *context, const struct kind *kind),
                      void *context);
