#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "sandbox/files/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "NAME PATH\n"
    "\n"
    "Copies a file of a sandbox to standard output. PATH is as the sandbox sees it, in its workspace or\n"
    "another mount. The bytes are the sandbox's, and are not made safe for a terminal.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern read job-7 report.pdf > report.pdf\n"
    "\n"
    "Exit status: 0 it is copied, 1 it is not, 2 a mistake.\n";

int command_read(int argc, char **argv, struct error *error)
{
    struct sandbox_state *state;
    const char *path = NULL;
    uint64_t size;
    int status =
        sandboxes_parse_file_call(argc, argv, (const struct flag[]){{0}}, help, &state, &path, error);

    if (!state)
        return status;
    int file = files_open(state, path, &size, error);
    if (file < 0)
        return EXIT_FAILURE;
    bool is_copied = files_copy(file, STDOUT_FILENO, size) ||
                     error_add(error, "cannot copy all of %s: %s", path, strerror(errno));
    close(file);
    return is_copied ? EXIT_SUCCESS : EXIT_FAILURE;
}
