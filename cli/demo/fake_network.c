#include "cli/demo/fake_network.h"

#include "program/message.h"
#include "sandbox/local/bubblewrap.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

static const char hosts[] = FAKE_NETWORK_ORIGIN " packages.test tracker.test docs.test api.test\n"
                                                "10.0.0.7 intranet.test\n";

static bool write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);

    return fd >= 0 && close(fd) == 0 && is_written;
}

/* Loopback serves all of 11.0.0.0/8 then. Only this first address counts as the machine's own. */
static bool raise_loopback(void)
{
    struct sockaddr_in address = {AF_INET, 0, {inet_addr("11.0.0.1")}};
    struct ifreq alias = {.ifr_name = "lo:demo"};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    memcpy(&alias.ifr_addr, &address, sizeof address);
    return ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0 &&
           ioctl(fd, SIOCSIFADDR, &alias) == 0 && close(fd) == 0;
}

bool fake_network_enter(const char *folder)
{
    const char *uid_map = arena_format("%u %u 1", getuid(), getuid());
    const char *gid_map = arena_format("%u %u 1", getgid(), getgid());
    const char *hosts_path = arena_format("%s/hosts", folder);

    if (unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) != 0 ||
        !write_file("/proc/self/setgroups", "deny") || !write_file("/proc/self/uid_map", uid_map) ||
        !write_file("/proc/self/gid_map", gid_map) || !raise_loopback()) {
        message("cannot make the demo's namespace: %s", strerror(errno));
        message("%s", bubblewrap_cure("namespace"));
        return false;
    }
    if (write_file(hosts_path, hosts) && mount(hosts_path, "/etc/hosts", NULL, MS_BIND, NULL) == 0)
        return true;
    message("cannot put the demo's names over /etc/hosts: %s", strerror(errno));
    return false;
}
