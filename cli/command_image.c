#include "cli/commands.h"
#include "common/flags.h"
#include "common/message.h"
#include "docker/engine.h"
#include "docker/recipe.h"
#include "policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "[--deerflow [--ech outer] | --gateway] [--tag NAME | --output FILE]\n"
    "\n"
    "Makes the sidecar's Docker image from the installed programs, with no registry, and prints its name.\n"
    "`postern run` needs none of these: it makes its own.\n"
    "\n"
    "  --deerflow     instead, one for the network.proxy_image of an unmodified DeerFlow\n"
    "  --ech WORD     for that: deny (the default, as in DeerFlow), or outer, which Chromium needs\n"
    "  --gateway      instead, one that runs `postern gateway`\n"
    "  --tag NAME     its name (default: postern-sidecar, postern-deerflow or postern-gateway)\n"
    "  --output FILE  only write its files, as a tar archive for a Dockerfile\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern image\n"
    "  postern image --deerflow --ech outer --tag postern-deerflow:browser\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

struct wishes {
    bool is_for_deerflow;
    bool is_gateway;
    const char *ech;
    const char *tag;
    const char *output;
};

static bool check(const struct wishes *wishes)
{
    if (wishes->is_for_deerflow && wishes->is_gateway)
        message("--deerflow and --gateway are two images: choose one");
    else if (wishes->ech && !wishes->is_for_deerflow)
        message("--ech goes with --deerflow: other sidecars take it from their policy file");
    else if (wishes->ech && strcmp(wishes->ech, "outer") != 0 && strcmp(wishes->ech, "deny") != 0)
        message("--ech cannot be \"%s\": write outer or deny", wishes->ech);
    else if (wishes->output && (wishes->tag || wishes->ech))
        message("--output writes only the files, so it takes neither --tag nor --ech");
    else if (wishes->output && strcmp(wishes->output, "-") == 0)
        message("--output needs a regular file's name");
    else if (wishes->tag && (!policy_is_image_name(slice_of(wishes->tag)) || strchr(wishes->tag, '@')))
        message("--tag cannot be \"%s\": write it like name or name:tag", wishes->tag);
    else
        return true;
    return false;
}

static bool write_files(const struct recipe *recipe, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return recipe_write(recipe, fd);
    message("cannot write %s: %s", path, fd < 0 ? strerror(errno) : "it is not a regular file");
    return false;
}

static bool make(const struct wishes *wishes)
{
    struct recipe recipe = wishes->is_for_deerflow ? recipe_for_deerflow(wishes->ech ? wishes->ech : "deny")
                           : wishes->is_gateway    ? recipe_for_gateway()
                                                   : recipe_for_sidecar();
    const char *name = wishes->tag ? wishes->tag : recipe.name;

    if (wishes->output)
        return write_files(&recipe, wishes->output);
    return engine_find(NULL) && recipe_import(&recipe, name) && puts(name) >= 0;
}

int command_image(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {{"deerflow", .is_set = &wishes.is_for_deerflow},
                                 {"gateway", .is_set = &wishes.is_gateway},
                                 {"ech", .value = &wishes.ech},
                                 {"tag", .value = &wishes.tag},
                                 {"output", .value = &wishes.output},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN || !check(&wishes))
        return flags_exit_status(parsed);
    return make(&wishes) ? EXIT_SUCCESS : EXIT_FAILURE;
}
