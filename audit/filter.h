/* Which records are wanted. A record must match one of each list that has any. */
#pragma once

#include "audit/entry.h"
#include "base/error.h"
#include "policy/hostname.h"

#define FILTER_CHOICES_MAX 32

enum filter_list {
    FILTER_SANDBOX,
    FILTER_HOST,
    FILTER_REASON,
    FILTER_LIST_COUNT
};

/* The flags' and the parameters' names, in that order. */
extern const char *const filter_list_names[FILTER_LIST_COUNT];

/* All zeros wants everything. */
struct filter {
    bool wants_denied;
    size_t counts[FILTER_LIST_COUNT];
    char choices[FILTER_LIST_COUNT][FILTER_CHOICES_MAX][HOSTNAME_MAX + 3];
};

/* `text` is choices with commas between. The error says what to write instead; the caller adds where. */
MUST_USE bool filter_add(struct filter *filter, enum filter_list list, struct slice text,
                         struct error *error);

bool filter_matches(const struct filter *filter, const struct audit_entry *entry);
bool filter_matches_list(const struct filter *filter, enum filter_list list, const struct audit_entry *entry);
