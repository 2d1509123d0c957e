#include "approval/gateway/activity/kind_cache.h"

#include <stdlib.h>
#include <string.h>

#define BYTES_MAX (6 * MIB)
#define PROBES_MAX 8 /* a sandbox could choose names whose hashes collide */

struct kind *kind_cache_find(struct kind_cache *cache, struct log_index_kind wanted)
{
    for (uint32_t i = 0; i < PROBES_MAX; i++) {
        struct kind **slot = &cache->slots[(wanted.hash + i * i) % KIND_CACHE_SLOTS];

        if (*slot && !slice_same((*slot)->text, wanted.text))
            continue;
        if (!*slot && cache->bytes < BYTES_MAX && (*slot = malloc(sizeof **slot + wanted.text.length))) {
            **slot =
                (struct kind){{memcpy(*slot + 1, wanted.text.data, wanted.text.length), wanted.text.length}};
            cache->bytes += sizeof **slot + wanted.text.length;
        }
        return *slot;
    }
    return NULL;
}

void kind_cache_empty(struct kind_cache *cache, void (*take)(void *context, const struct kind *kind),
                      void *context)
{
    for (size_t i = 0; cache->bytes > 0 && i < KIND_CACHE_SLOTS; i++) {
        if (cache->slots[i])
            take(context, cache->slots[i]);
        free(cache->slots[i]);
        cache->slots[i] = NULL;
    }
    cache->bytes = 0;
}
