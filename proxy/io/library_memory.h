/* Counts what OpenSSL and nghttp2 allocate against the pool's limit, and wipes what may have held a secret.
 */
#pragma once

#include "proxy/io/pool.h"

#include <nghttp2/nghttp2.h>

/* Must come before OpenSSL's first allocation. Later calls change nothing. */
void library_memory_prepare(void);

/* What they allocate from now on counts, and fails at the limit. NULL ends that. */
void library_memory_count_in(struct pool *pool);

/* How many allocations have failed. OpenSSL often reports one as another error. */
uint64_t library_memory_failures(void);

nghttp2_mem *library_memory_for_nghttp2(void);
