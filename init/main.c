/* postern-init: the first process in a sandbox. It is static, so that it runs in any image. */
#include "base/macros.h"
#include "init/connect.h"
#include "init/init_config.h"
#include "init/protocol.h"
#include "init/roles.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int least_arguments;
    int (*run)(char **arguments);
} roles[] = {
    {"local", 2, local_main},
    {"hold", 2, holder_hold},
    {"idle", 1, container_idle},
    {"settle", 3, settle_main},
    {"command", 3, container_command},
    {"signal", 2, container_signal},
    {"survey", 0, survey_main},
    {"seal", 1, holder_seal},
    {"enter", 1, container_enter},
    {"addresses", 1, survey_to_file},
    {"sealed", 0, container_is_sealed},
    {"network", 0, network_helper_main},
    {"lend", 0, holder_lend},
    {"pod", 0, pod_main},
    {"try", 2, trial_main},
};

static const char help[] =
    "Usage: postern-init seal SIDECAR [--inside] | enter COMMAND... | sealed | addresses FILE\n"
    "\n"
    "The first process in a sandbox. It seals the network, proves that, and runs each command under a\n"
    "seccomp filter. Postern starts it by itself. You name it only in a Compose file.\n"
    "\n"
    "Commands:\n"
    "  seal       let nothing leave this network namespace but TCP to the sidecar, prove it, and wait\n"
    "  enter      run a command under the filter, if this container is in such a namespace\n"
    "  sealed     end with 0 if it is; for a health check\n"
    "  addresses  write this namespace's addresses to FILE, for the sidecar's --refuse-from\n"
    "\n"
    "Exit status: that of the command, or 125 if a check has failed.\n";

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(basename(argv[0]), "postern") == 0) {
        if (argc > 1 && strcmp(argv[1], "connect") == 0)
            return connect_main(argv + 2);
        fputs("postern: in a sandbox there is only `postern connect HOST PORT`\n", stderr);
        return EXIT_POSTERN_FAILED;
    }
    init_config_read();
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (argc >= 2 + roles[i].least_arguments && strcmp(argv[1], roles[i].name) == 0)
            return roles[i].run(argv + 2);
    }
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return fputs(help, stdout) < 0;
    fputs("postern-init " POSTERN_VERSION
          " is a part of `postern run` and of the Compose example, and is not run by hand.\n",
          stderr);
    return EXIT_POSTERN_FAILED;
}
