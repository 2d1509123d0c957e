#include "init/nss_copy.h"

#include "init/protocol.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define FILE_SIZE_MAX (1 << 20)

static void copy(const char *source, const char *target)
{
    int from = open(source, O_RDONLY | O_CLOEXEC);
    int to = from >= 0 ? open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

    if (to >= 0) {
        sendfile(to, from, NULL, FILE_SIZE_MAX);
        close(to);
    }
    if (from >= 0)
        close(from);
}

void nss_copy_to_home(void)
{
    copy(TRUST_FOLDER "/nssdb/cert9.db", TRUST_FOLDER "/" TRUST_NSS_LINK "/cert9.db");
    copy(TRUST_FOLDER "/nssdb/key4.db", TRUST_FOLDER "/" TRUST_NSS_LINK "/key4.db");
}
