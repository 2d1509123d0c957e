/* Lines of /etc/passwd and /etc/group, for a user whom they lack. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define ACCOUNT_USER_FORMAT "%s:x:%u:%u::%s:/bin/sh\n" /* name, uid, gid, home */
#define ACCOUNT_OTHER_NAME "sandbox"

/* In both files, the id is a line's third field. */
static inline bool account_has_id(const char *text, unsigned id)
{
    char wanted[16];
    char found[16];

    snprintf(wanted, sizeof wanted, "%u", id);
    for (const char *line = text; line; line = strchr(line + 1, '\n')) {
        const char *colon = strchr(line, ':');

        colon = colon ? strchr(colon + 1, ':') : NULL;
        if (colon && sscanf(colon, ":%15[0-9]", found) == 1 && strcmp(found, wanted) == 0)
            return true;
        if (!line[0])
            break;
    }
    return false;
}
