#include "sandbox/files/scratch.h"

/* Their files count as memory. The shares leave 3/16 free, so that `rm` can still run when all are full. */
struct scratch_folders scratch_folders_of(const struct spec *spec, const char *home)
{
    uint64_t sixteenth = spec->settings.resources.memory / 16;

    return (struct scratch_folders){{
        {"/tmp", 5 * sixteenth},
        {"/dev/shm", 3 * sixteenth},
        {"/var/tmp", sixteenth},
        {"/run", sixteenth},
        {home, 3 * sixteenth},
    }};
}
