#include "sandbox/init/confine.h"

#include "sandbox/init/report.h"

#include <errno.h>
#include <grp.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define NOBODY 65532

void confine_drop_privileges(void)
{
    for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
        if (prctl(PR_CAPBSET_DROP, capability) != 0)
            report_fatal("privileges", "drop capabilities");
    }
    if (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        report_fatal("privileges", "leave root");
}

/* The kernel reads these arguments as 32 bits, so the upper half must not hide them. */
static int refuse_value(scmp_filter_ctx filter, int call, unsigned argument, uint32_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value));
}

/* vsock ignores network namespaces, io_uring makes sockets behind the filter's back, and the ioctls type. */
static bool load_filter(scmp_filter_ctx filter)
{
    uint32_t native = seccomp_arch_native();
    uint32_t older = native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM;

    if ((native == SCMP_ARCH_X86_64 || native == SCMP_ARCH_AARCH64) && seccomp_arch_add(filter, older) != 0)
        return false;
    return refuse_value(filter, SCMP_SYS(socket), 0, AF_VSOCK) == 0 &&
           refuse_value(filter, SCMP_SYS(ioctl), 1, TIOCSTI) == 0 &&
           refuse_value(filter, SCMP_SYS(ioctl), 1, TIOCLINUX) == 0 &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0) == 0 &&
           seccomp_load(filter) == 0;
}

void confine_self(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    if (prctl(PR_SET_DUMPABLE, 0) != 0 || !filter || !load_filter(filter))
        report_fatal("seccomp", "load the filter");
    seccomp_release(filter);
}
