/* The machine that this process runs on. */
#pragma once

#include <sys/utsname.h>

const struct utsname *machine_describe(void);

/* Images and Go's programs say amd64 and arm64 where uname says x86_64 and aarch64. Other names stay as they
 * are. */
const char *machine_architecture_as_uname(const char *name);
const char *machine_architecture_as_image(const char *name);
