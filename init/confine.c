#include "init/confine.h"

#include "init/init_config.h"
#include "init/protocol.h"
#include "init/report.h"

#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

void confine_drop_privileges(void)
{
    for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
        if (prctl(PR_CAPBSET_DROP, capability) != 0)
            report_fatal("privileges", "drop capabilities");
    }
    if (setgroups(0, NULL) != 0 || setgid(CONTAINER_USER) != 0 || setuid(CONTAINER_USER) != 0)
        report_fatal("privileges", "leave root");
}

/* The kernel reads these arguments as 32 bits, so the upper half must not hide them. */
static int refuse_value(scmp_filter_ctx filter, int call, unsigned argument, uint32_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value));
}

static bool refuse_all(scmp_filter_ctx filter, const char *const *names)
{
    for (; *names; names++) {
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(*names), 0) != 0)
            return false;
    }
    return true;
}

/* clone3 keeps its flags where a filter cannot see them. Told that there is none, libc uses clone. */
static bool refuse_user_namespaces(scmp_filter_ctx filter)
{
    struct scmp_arg_cmp has_flag = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);

    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, has_flag) == 0 &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(unshare), 1, has_flag) == 0 &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0;
}

/* The parts of the kernel that a sandbox has no need of, and in which its faults are mostly found. */
static bool refuse_unneeded_calls(scmp_filter_ctx filter)
{
    static const char *const always[] = {
        "mount",       "umount",     "umount2",   "pivot_root",    "fsopen", "fsconfig",    "fsmount",
        "fspick",      "move_mount", "open_tree", "mount_setattr", "bpf",    "userfaultfd", "add_key",
        "request_key", "keyctl",     NULL};
    static const char *const debugging[] = {"ptrace",      "process_vm_readv", "process_vm_writev",
                                            "pidfd_getfd", "perf_event_open",  NULL};

    return refuse_all(filter, always) && (init_config.permits_debuggers || refuse_all(filter, debugging)) &&
           (init_config.permits_browsers || refuse_user_namespaces(filter));
}

/* With the rules for 32-bit programs too. NULL on failure. */
static scmp_filter_ctx new_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    uint32_t native = seccomp_arch_native();
    uint32_t older = native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM;

    if (!filter || (native != SCMP_ARCH_X86_64 && native != SCMP_ARCH_AARCH64) ||
        seccomp_arch_add(filter, older) == 0)
        return filter;
    seccomp_release(filter);
    return NULL;
}

/*
 * vsock ignores network namespaces, io_uring makes sockets behind the filter's back, and the ioctls type into
 * a terminal. With lower limits, init could not end a command.
 */
static bool load_filter(scmp_filter_ctx filter)
{
    struct scmp_arg_cmp is_for_init = SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, 1);

    return refuse_value(filter, SCMP_SYS(socket), 0, AF_VSOCK) == 0 &&
           refuse_value(filter, SCMP_SYS(ioctl), 1, TIOCSTI) == 0 &&
           refuse_value(filter, SCMP_SYS(ioctl), 1, TIOCLINUX) == 0 &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0) == 0 &&
           seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 2, is_for_init,
                            SCMP_A2(SCMP_CMP_NE, 0)) == 0 &&
           refuse_unneeded_calls(filter) && seccomp_load(filter) == 0;
}

void confine_self(void)
{
    scmp_filter_ctx filter = new_filter();

    if (prctl(PR_SET_DUMPABLE, 0) != 0 || !filter || !load_filter(filter))
        report_fatal("seccomp", "load the filter");
    seccomp_release(filter);
}

/* A plain change seems to succeed, because su and sshd set every limit, and give up if one fails. */
bool confine_fix_limit(unsigned resource)
{
    struct scmp_arg_cmp names_it = SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, resource);
    struct scmp_arg_cmp changes_it = SCMP_A2(SCMP_CMP_NE, 0);
    scmp_filter_ctx filter = new_filter();
    bool is_fixed = filter &&
                    seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(setrlimit), 1,
                                     SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, resource)) == 0 &&
                    seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(prlimit64), 3, names_it, changes_it,
                                     SCMP_A3(SCMP_CMP_EQ, 0)) == 0 &&
                    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(prlimit64), 3, names_it,
                                     changes_it, SCMP_A3(SCMP_CMP_NE, 0)) == 0 &&
                    seccomp_load(filter) == 0;

    seccomp_release(filter);
    return is_fixed;
}
