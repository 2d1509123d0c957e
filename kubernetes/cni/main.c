/* postern-cni: a chained CNI plugin that sets up a pod's firewall before the pod has a container, and its
 * installer. */
#include "kubernetes/cni/installer.h"
#include "kubernetes/cni/plugin.h"
#include "program/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: postern-cni install PROGRAMS CONFIGURATION\n"
    "\n"
    "A CNI plugin that sets up the firewall of each pod that Postern's webhook has marked. Postern's chart\n"
    "runs it on each node. It copies itself to the folder PROGRAMS, and chains itself to the network in\n"
    "the folder CONFIGURATION. At SIGTERM it takes both away again.\n";

int main(int argc, char **argv)
{
    struct error error = {0};

    message_set_program("postern-cni");
    if (getenv("CNI_COMMAND"))
        return plugin_run(getenv("CNI_COMMAND"));
    if (argc == 4 && strcmp(argv[1], "install") == 0) {
        bool has_run = installer_run(argv[2], argv[3], &error);

        message_error(&error);
        return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    bool wants_help = argc == 2 && strcmp(argv[1], "--help") == 0;

    fputs(help, wants_help ? stdout : stderr);
    return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
}
