#include "init/protocol.h"
#include "init/roles.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool print_addresses(bool are_bare)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return false;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        const void *raw = one->ifa_addr;
        int family = raw ? one->ifa_addr->sa_family : AF_UNSPEC;
        char text[INET6_ADDRSTRLEN];

        if (family == AF_INET6)
            inet_ntop(family, &((const struct sockaddr_in6 *)raw)->sin6_addr, text, sizeof text);
        else if (family == AF_INET)
            inet_ntop(family, &((const struct sockaddr_in *)raw)->sin_addr, text, sizeof text);
        else
            continue;
        printf("%s%s\n", are_bare ? "" : "address ", text);
        if (family == AF_INET && !are_bare)
            printf("taken %s/32\n", text);
    }
    freeifaddrs(all);
    return true;
}

static void print_route(const char *line)
{
    char destination[9];
    char mask[9];

    if (sscanf(line, "%*s %8[0-9A-F] %*s %*s %*s %*s %*s %8[0-9A-F]", destination, mask) == 2)
        printf("taken %s/%d\n", inet_ntoa((struct in_addr){(uint32_t)strtoul(destination, NULL, 16)}),
               __builtin_popcountl(strtoul(mask, NULL, 16)));
}

static void print_name_server(const char *line)
{
    char address[16];

    if (sscanf(line, " nameserver %15[0-9.]", address) == 1)
        printf("taken %s/32\n", address);
}

static void print_lines(const char *path, void (*print)(const char *line))
{
    FILE *file = fopen(path, "re");
    char line[512];

    if (!file)
        return;
    while (fgets(line, sizeof line, file))
        print(line);
    fclose(file);
}

int survey_main(char **arguments)
{
    (void)arguments;
    print_lines("/proc/net/route", print_route);
    print_lines("/etc/resolv.conf", print_name_server);
    print_lines("/run/systemd/resolve/resolv.conf", print_name_server);
    return print_addresses(false) ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
}

int survey_to_file(char **arguments)
{
    if (freopen(arguments[0], "we", stdout) && print_addresses(true) && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    perror(arguments[0]);
    return EXIT_POSTERN_FAILED;
}
