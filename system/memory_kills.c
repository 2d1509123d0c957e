#include "system/memory_kills.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

unsigned long memory_kills(const char *folder)
{
    static const char *const names[] = {"memory.events", "memory.oom_control"};
    static const char key[] = "oom_kill ";
    unsigned long count = 0;
    char text[PATH_MAX];

    for (size_t i = 0; folder[0] && i < sizeof names / sizeof *names; i++) {
        snprintf(text, sizeof text, "%s/%s", folder, names[i]);
        FILE *file = fopen(text, "re");
        while (file && fgets(text, sizeof text, file))
            count += strncmp(text, key, strlen(key)) == 0 ? strtoul(text + strlen(key), NULL, 10) : 0;
        if (file)
            fclose(file);
    }
    return count;
}
