#include "proxy/confinement/confinement.h"

#include "base/notice.h"
#include "proxy/confinement/folder_rules.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_LEVEL_THAT_KILLS_A_PROCESS 3

/* A sanitizer's runtime reads /proc, starts a thread, and traces the process to look for leaks. */
static const bool is_filtered = !POSTERN_IS_SANITIZED;

/* The kernel reads these arguments as 32 bits. */
#define IS(argument, value) \
    { \
        argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value \
    }
#define LACKS(argument, bits) \
    { \
        argument, SCMP_CMP_MASKED_EQ, bits, 0 \
    }

/* clang-format off */
/* Some exist only on 32-bit or on older architectures. libseccomp passes over those that this one lacks. */
static const int always[] = {
    /* the loop */
    SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(poll), SCMP_SYS(ppoll),
    SCMP_SYS(clock_gettime), SCMP_SYS(clock_gettime64), SCMP_SYS(clock_getres), SCMP_SYS(gettimeofday),
    SCMP_SYS(time), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(sigreturn), SCMP_SYS(restart_syscall), SCMP_SYS(futex), SCMP_SYS(exit), SCMP_SYS(exit_group),
    /* connections, DNS and the gateway; `bind` is for netlink, and without `listen` opens no TCP port */
    SCMP_SYS(accept4), SCMP_SYS(bind), SCMP_SYS(connect), SCMP_SYS(getsockname), SCMP_SYS(getsockopt),
    SCMP_SYS(setsockopt), SCMP_SYS(shutdown), SCMP_SYS(sendto), SCMP_SYS(send), SCMP_SYS(recvfrom),
    SCMP_SYS(recv), SCMP_SYS(recvmsg), SCMP_SYS(pipe2), SCMP_SYS(splice), SCMP_SYS(close),
    /* the log, the policy file and the resolver's files */
    SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek), SCMP_SYS(_llseek), SCMP_SYS(ftruncate),
    SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(stat), SCMP_SYS(statx),
    /* libc and OpenSSL */
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(getrandom), SCMP_SYS(sysinfo),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getuid), SCMP_SYS(geteuid), SCMP_SYS(getgid),
    SCMP_SYS(getegid), SCMP_SYS(uname),
};

/* Only a sidecar that has been taken over tries these. */
static const int fatal[] = {
    SCMP_SYS(execve), SCMP_SYS(execveat), SCMP_SYS(fork), SCMP_SYS(vfork), SCMP_SYS(clone), SCMP_SYS(clone3),
    SCMP_SYS(ptrace), SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev), SCMP_SYS(io_uring_setup),
    SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
};
/* clang-format on */

static bool add_conditional_rules(scmp_filter_ctx filter, const struct confinement_needs *needs)
{
    const struct {
        bool is_needed;
        int call;
        struct scmp_arg_cmp conditions[2];
    } rules[] = {
        {true, SCMP_SYS(socket), {IS(0, AF_INET)}},
        {true, SCMP_SYS(socket), {IS(0, AF_INET6)}},
        {true, SCMP_SYS(socket), {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
        {needs->gateway && needs->gateway->is_unix, SCMP_SYS(socket), {IS(0, AF_UNIX)}},
        {true, SCMP_SYS(mmap), {LACKS(2, PROT_EXEC)}},
        {true, SCMP_SYS(mmap2), {LACKS(2, PROT_EXEC)}},
        {true, SCMP_SYS(mprotect), {LACKS(2, PROT_EXEC)}},
        {true, SCMP_SYS(openat), {LACKS(2, needs->audit_path ? O_TRUNC : O_ACCMODE | O_CREAT | O_TRUNC)}},
        {true, SCMP_SYS(ioctl), {IS(1, FIONBIO)}},
        {true, SCMP_SYS(ioctl), {IS(1, TCGETS)}},
        {true, SCMP_SYS(ioctl), {IS(1, SIOCOUTQNSD)}},
        {true, SCMP_SYS(fcntl), {IS(1, F_GETFL)}},
        {true, SCMP_SYS(fcntl), {IS(1, F_SETFL)}},
        {true, SCMP_SYS(fcntl), {IS(1, F_SETFD)}},
        {true, SCMP_SYS(fcntl), {IS(1, F_SETPIPE_SZ)}},
        {true, SCMP_SYS(prctl), {IS(0, PR_SET_DUMPABLE), IS(1, 0)}}, /* a reload may bring the first secret */
        {true, SCMP_SYS(prlimit64), {IS(0, 0)}},
        {true, SCMP_SYS(tgkill), {IS(0, (uint32_t)getpid())}}, /* for abort() */
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].is_needed &&
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call, rules[i].conditions[1].op ? 2 : 1,
                                   rules[i].conditions) != 0)
            return false;
    }
    return true;
}

static bool add_rules(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (seccomp_rule_add(filter, action, calls[i], 0) != 0)
            return false;
    }
    return true;
}

static bool load(scmp_filter_ctx filter, bool is_whole, struct error *error)
{
    int cause = is_whole && seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) == 0 ? -seccomp_load(filter)
                                                                                       : ENOMEM;

    seccomp_release(filter);
    return !cause || error_add(error, "cannot load the seccomp filter: %s",
                               cause == EINVAL || cause == ENOSYS ? "this kernel or emulator has no seccomp"
                                                                  : strerror(cause));
}

bool confinement_refuse_io_uring(struct error *error)
{
    if (!is_filtered || uv_version() < 0x012d00) /* 1.45 */
        return true;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    return load(filter, add_rules(filter, SCMP_ACT_ERRNO(ENOSYS), &(int){SCMP_SYS(io_uring_setup)}, 1),
                error);
}

/* Any other call fails as one that the kernel lacks, so that a newer libc falls back on an older call. */
static bool filter_system_calls(const struct confinement_needs *needs, struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    /* gVisor can only kill a thread, which here is the only one. */
    uint32_t kill =
        seccomp_api_get() >= FIRST_LEVEL_THAT_KILLS_A_PROCESS ? SCMP_ACT_KILL_PROCESS : SCMP_ACT_KILL_THREAD;
    bool is_whole = add_rules(filter, SCMP_ACT_ALLOW, always, COUNT_OF(always)) &&
                    add_rules(filter, kill, fatal, COUNT_OF(fatal)) && add_conditional_rules(filter, needs);

    return load(filter, is_whole, error);
}

/* Without exec, and with no-new-privs, the bounding set leads nowhere. */
static bool drop_privileges(struct error *error)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, none) == 0)
        return true;
    return error_add(error, "cannot drop the privileges: %s", strerror(errno));
}

static void warn_if_out_of_reach(const char *path, int mode, const char *consequence)
{
    if (path && access(path, mode) != 0 && errno == EACCES)
        notice("warning: the sidecar keeps no capabilities, and cannot use %s without them, so %s. Run it "
               "as that file's owner",
               path, consequence);
}

/* Root has opened them by its capabilities, so a clean start proves nothing. */
static void check_later_needs(const struct confinement_needs *needs)
{
    char log[PATH_MAX];
    struct stat status;
    bool log_is_file = needs->audit_path && realpath(needs->audit_path, log) && stat(log, &status) == 0 &&
                       S_ISREG(status.st_mode);

    for (size_t i = 0; i < needs->policy_files.count; i++)
        warn_if_out_of_reach(needs->policy_files.items[i], R_OK, "a reload will fail");
    warn_if_out_of_reach(needs->audit_path, W_OK, "the log cannot be rotated");
    warn_if_out_of_reach(log_is_file ? dirname(log) : NULL, W_OK, "it cannot make a new log there");
    warn_if_out_of_reach(needs->gateway && needs->gateway->is_unix ? needs->gateway->path : NULL, W_OK,
                         "nobody can be asked");
}

const char *confinement_enter(const struct confinement_needs *needs, struct error *error)
{
    if (!drop_privileges(error))
        return NULL;
    check_later_needs(needs);
    if (!is_filtered)
        return "none";
    tzset(); /* which gmtime would otherwise do later */
    enum folder_rules_result folders = folder_rules_apply(needs, error);
    if (folders == FOLDER_RULES_FAILED || !filter_system_calls(needs, error))
        return NULL;
    return folders == FOLDER_RULES_IN_FORCE ? "seccomp,landlock" : "seccomp";
}
