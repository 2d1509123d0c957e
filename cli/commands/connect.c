#include "init/connect.h"
#include "cli/commands.h"
#include "program/flags.h"

#include <string.h>

int command_connect(int argc, char **argv, struct error *error)
{
    (void)error;
    if (argc < 2 || strcmp(argv[1], "--version") != 0)
        return connect_main(argv + 1);
    flags_print_version();
    return EXIT_SUCCESS;
}
