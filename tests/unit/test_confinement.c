#include "proxy/confinement/confinement.h"
#include "tests/unit/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KILLED (-1)
#define NO_LANDLOCK 255

static char folder[] = "/tmp/confinement-XXXXXX";
static const char *const files[] = {"policy/a.yaml", "logs/a.jsonl", "secret"};

/* What a sidecar that had been taken over would get from a system call: 0, errno or KILLED. */
static int attempt(struct confinement_needs needs, const long call[7], bool needs_landlock)
{
    pid_t pid = fork();
    int status;

    if (pid == 0) {
        const char *confinement = confinement_enter(&needs, &(struct error){0});
        if (needs_landlock && confinement && !strstr(confinement, "landlock"))
            _exit(NO_LANDLOCK);
        if (!confinement)
            _exit(EINVAL);
        _exit(syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]) == -1 ? errno : 0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS ? KILLED : WEXITSTATUS(status);
}

TEST(confined_sidecar_starts_traces_and_reaches_nothing)
{
    const struct {
        long call[7];
        int wanted;
    } rows[] = {
        {{SYS_execve, (long)"/bin/true"}, KILLED},
        {{SYS_clone, SIGCHLD}, KILLED},
        {{SYS_ptrace}, KILLED},
        {{SYS_io_uring_setup}, KILLED},
        {{SYS_kill, getpid(), 0}, ENOSYS},
        {{SYS_listen}, ENOSYS},
        {{SYS_unlinkat, AT_FDCWD, (long)"secret"}, ENOSYS},
        {{SYS_openat, AT_FDCWD, (long)"secret", O_WRONLY}, ENOSYS},
        {{SYS_socket, AF_UNIX, SOCK_STREAM}, ENOSYS},
        {{SYS_socket, AF_VSOCK, SOCK_STREAM}, ENOSYS},
        {{SYS_mmap, 0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1}, ENOSYS},
        {{SYS_socket, AF_INET, SOCK_RAW, 1}, EPERM},
        {{SYS_socket, AF_INET, SOCK_STREAM}, 0},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(attempt((struct confinement_needs){0}, rows[i].call, false), rows[i].wanted);
}

TEST(confined_sidecar_opens_only_its_own_folders)
{
    const struct {
        const char *path;
        int flags;
        int wanted;
    } rows[] = {
        {"policy/a.yaml", O_RDONLY, 0},
        {"policy/a.yaml", O_WRONLY, EACCES},
        {"logs/a.jsonl", O_WRONLY | O_CREAT, 0},
        {"logs/a.jsonl", O_RDONLY, EACCES},
        {"secret", O_RDONLY, EACCES},
        {"new", O_WRONLY | O_CREAT, EACCES},
        {"/proc/self/mem", O_RDWR, EACCES},
        {"/etc/hosts", O_WRONLY, EACCES},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int result = attempt((struct confinement_needs){.policy_files = {(const char *[]){files[0]}, 1},
                                                        .audit_path = files[1]},
                             (long[7]){SYS_openat, AT_FDCWD, (long)rows[i].path, rows[i].flags, 0600}, true);
        if (result == NO_LANDLOCK)
            skip();
        CHECK(result == rows[i].wanted, slice_of(rows[i].path));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(confined_sidecar_starts_traces_and_reaches_nothing),
        cmocka_unit_test(confined_sidecar_opens_only_its_own_folders),
    };

    INVARIANT(mkdtemp(folder) && chdir(folder) == 0 && mkdir("policy", 0700) == 0 &&
              mkdir("logs", 0700) == 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        close(creat(files[i], 0600));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        remove(files[i]);
    return failures + (remove("policy") | remove("logs") | remove(folder));
}
