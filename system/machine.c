#include "system/machine.h"

#include "base/macros.h"

#include <string.h>

enum {
    AS_UNAME,
    AS_IMAGE
};

static const char *const architectures[][2] = {{"x86_64", "amd64"}, {"aarch64", "arm64"}};

const struct utsname *machine_describe(void)
{
    static struct utsname names;

    uname(&names);
    return &names;
}

static const char *translate(const char *name, int from, int to)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (strcmp(name, architectures[i][from]) == 0)
            return architectures[i][to];
    }
    return name;
}

const char *machine_architecture_as_uname(const char *name)
{
    return translate(name, AS_IMAGE, AS_UNAME);
}

const char *machine_architecture_as_image(const char *name)
{
    return translate(name, AS_UNAME, AS_IMAGE);
}
