#include "proxy/io/meters.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *one, const void *other)
{
    return strcmp(((const struct meter *)one)->subject, ((const struct meter *)other)->subject);
}

struct meter *meters_find(struct meters *meters, const char *subject)
{
    struct meter **found = tfind(&(struct meter){.subject = subject}, &meters->tree, compare);
    size_t size = strlen(subject) + 1;

    if (found)
        return *found;
    struct meter *meter = malloc(sizeof *meter + size);
    if (meter)
        *meter = (struct meter){.subject = memcpy(meter + 1, subject, size)};
    if (meter && tsearch(meter, &meters->tree, compare))
        return meter;
    free(meter);
    return NULL;
}

void meters_free(struct meters *meters)
{
    tdestroy(meters->tree, free);
    meters->tree = NULL;
}
