#include "base/wipe.h"

#include <jansson.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void wipe_free(void *block)
{
    if (block)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

void wipe_json_from_now_on(void)
{
    json_set_alloc_funcs(malloc, wipe_free);
}
