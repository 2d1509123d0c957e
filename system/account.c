#include "system/account.h"

#include <pwd.h>
#include <unistd.h>

#include "base/arena.h"

const char *account_name(void)
{
    const struct passwd *account = getpwuid(getuid());

    return account ? arena_format("%.48s", account->pw_name) : arena_format("uid %u", getuid());
}
