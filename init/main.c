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
    {"local", 2, local_main},           {"hold", 2, holder_hold},
    {"idle", 1, container_idle},        {"settle", 3, settle_main},
    {"command", 3, container_command},  {"signal", 2, container_signal},
    {"survey", 0, survey_main},         {"seal", 1, holder_seal},
    {"enter", 1, container_enter},      {"addresses", 1, survey_to_file},
    {"sealed", 0, container_is_sealed}, {"network", 0, network_helper_main},
    {"lend", 0, holder_lend},           {"try", 2, trial_main},
};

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
    fputs("postern-init " POSTERN_VERSION
          " is a part of `postern run` and of the Compose example, and is not run by hand.\n",
          stderr);
    return EXIT_POSTERN_FAILED;
}
