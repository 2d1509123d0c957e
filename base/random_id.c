#include "base/random_id.h"

#include "base/macros.h"

#include <stdio.h>
#include <sys/random.h>

struct random_id random_id(void)
{
    struct random_id id;
    unsigned char bytes[sizeof id.text / 2];

    INVARIANT(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(&id.text[2 * i], 3, "%02x", bytes[i]);
    return id;
}
