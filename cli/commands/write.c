#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "sandbox/files/files.h"

#include <unistd.h>

static const char help[] =
    "NAME PATH\n"
    "\n"
    "Copies standard input to a file of a sandbox. It makes the folders on the way, and replaces the file "
    "in\n"
    "one step. PATH is as the sandbox sees it, in its workspace or another writable mount.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern write job-7 data/input.csv < input.csv\n"
    "\n"
    "Exit status: 0 it is written, 1 the file is as it was, 2 a mistake.\n";

int command_write(int argc, char **argv, struct error *error)
{
    struct sandbox_state *state;
    const char *path = NULL;
    int status =
        sandboxes_parse_file_call(argc, argv, (const struct flag[]){{0}}, help, &state, &path, error);

    if (!state)
        return status;
    return files_write(state, path, STDIN_FILENO, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
