/*
 * postern-deerflow: makes the sidecar look like DeerFlow's own. As the image's entry point it runs the
 * sidecar, and speaks its channel. Under the name `python` it takes DeerFlow's calls. docs/deerflow.md has
 * the contract.
 */
#include "docker/deerflow/control.h"
#include "docker/deerflow/server.h"
#include "program/message.h"
#include "system/process.h"

#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: postern-deerflow --ech deny|outer\n"
    "\n"
    "The entry point of the image that `postern image --deerflow` makes. It runs Postern's sidecar in the\n"
    "place of DeerFlow's own, and answers DeerFlow's calls. Only DeerFlow starts it.\n";

/* The command, if DeerFlow gives one, is a shell loop that would start its own script. */
static bool is_start(int argc, char **argv)
{
    return argc >= 3 && strcmp(argv[1], "--ech") == 0 &&
           (argc == 3 || (argc == 6 && strcmp(argv[3], "sh") == 0 && strcmp(argv[4], "-c") == 0));
}

int main(int argc, char **argv)
{
    message_set_program("postern-deerflow");
    if (argc < 1 || !process_prepare())
        return EXIT_FAILURE;
    if (strcmp(basename(argv[0]), "python") == 0)
        return control_main(argv + 1);
    if (is_start(argc, argv))
        return server_run(argv[2]);
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return fputs(help, stdout) < 0;
    message("version " POSTERN_VERSION
            " is a part of `postern image --deerflow`, and only DeerFlow starts it");
    return EXIT_USAGE;
}
