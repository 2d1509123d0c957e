#include "docker/image.h"
#include "cli/commands.h"
#include "docker/engine_facts.h"
#include "docker/image_archive.h"
#include "policy/policy.h"
#include "program/flags.h"
#include "program/message.h"
#include "system/machine.h"
#include "system/programs.h"
#include "tls/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "[--deerflow [--ech outer] | --gateway] [--tag NAME] [--archive FILE | --output FILE]\n"
    "\n"
    "Makes the sidecar's Docker image from the installed programs, without a registry, and prints its\n"
    "name. You do not need this for `postern run`, which makes its own image.\n"
    "\n"
    "  --deerflow     instead, make an image for the network.proxy_image of an unmodified DeerFlow\n"
    "  --ech WORD     with --deerflow: deny (the default, as in DeerFlow), or outer, which Chromium needs\n"
    "  --gateway      instead, make an image that runs `postern gateway`\n"
    "  --tag NAME     the image's name (default: postern-sidecar, postern-deerflow or postern-gateway)\n"
    "  --archive FILE write the image to a file that any engine or registry loads; it needs no engine\n"
    "  --arch NAME    with --archive or --output: x86_64 or aarch64 (default: this machine's)\n"
    "  --output FILE  only write the image's files, as a tar archive for a Dockerfile\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern image\n"
    "  postern image --deerflow --ech outer --tag postern-deerflow:browser\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

struct arguments {
    bool is_for_deerflow;
    bool is_gateway;
    const char *ech;
    const char *tag;
    const char *output;
    const char *archive;
    const char *architecture;
};

static bool check(const struct arguments *arguments)
{
    const char *file = arguments->output ? arguments->output : arguments->archive;

    if (arguments->is_for_deerflow && arguments->is_gateway)
        message("--deerflow and --gateway are two images: choose one");
    else if (arguments->ech && !arguments->is_for_deerflow)
        message("--ech goes with --deerflow: other sidecars take it from their policy file");
    else if (arguments->ech && strcmp(arguments->ech, "outer") != 0 && strcmp(arguments->ech, "deny") != 0)
        message("--ech cannot be \"%s\": write outer or deny", arguments->ech);
    else if (arguments->output && (arguments->tag || arguments->ech || arguments->archive))
        message("--output writes only the files, so it takes none of --tag, --ech and --archive");
    else if (file && strcmp(file, "-") == 0)
        message("%s needs a regular file's name", arguments->output ? "--output" : "--archive");
    else if (arguments->architecture && !file)
        message("--arch goes with --archive or --output: an engine gets an image for its own architecture");
    else if (arguments->architecture && strchr(arguments->architecture, '/'))
        message("--arch cannot be \"%s\": write x86_64 or aarch64", arguments->architecture);
    else if (arguments->tag &&
             (!policy_is_image_name(slice_of(arguments->tag)) || strchr(arguments->tag, '@')))
        message("--tag cannot be \"%s\": write it like name or name:tag", arguments->tag);
    else
        return true;
    return false;
}

static bool write_file(const struct arguments *arguments, const struct recipe *recipe, const char *name,
                       struct error *error)
{
    const char *path = arguments->output ? arguments->output : arguments->archive;
    const char *architecture = arguments->architecture
                                   ? machine_architecture_as_uname(arguments->architecture)
                                   : machine_describe()->machine;

    if (!programs_find(architecture, "postern-proxy", error))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_add(error, "cannot write %s: %s", path,
                         fd < 0 ? strerror(errno) : "it is not a regular file");
    return arguments->output ? recipe_write_files(recipe, architecture, fd, error)
                             : image_archive_write(recipe, name, architecture, fd, error);
}

static bool load(const struct recipe *recipe, const char *name, struct error *error)
{
    struct engine engine;
    struct engine_facts facts;

    if (!engine_find(&engine, error))
        return false;
    struct engine_call asking = engine_facts_ask(&engine);

    return engine_facts_read(&asking, ENGINE_TIMEOUT_MS, &facts, error) &&
           image_load(&engine, recipe, name, facts.architecture, error);
}

static struct recipe choose_recipe(const struct arguments *arguments)
{
    if (arguments->is_for_deerflow)
        return recipe_for_deerflow(arguments->ech ? arguments->ech : "deny");
    struct recipe recipe = arguments->is_gateway ? recipe_for_gateway() : recipe_for_sidecar();
    struct bundle bundle = {0};
    struct error error = {0};
    char *pem = bundle_add_this_machine(&bundle, &error) ? bundle_to_pem(&bundle) : NULL;

    if (pem)
        recipe_add_authorities(&recipe, arena_string(pem));
    else
        message("warning: the image trusts no authority, which a pod's sidecar needs: %s",
                error_cause(&error).text);
    free(pem);
    bundle_free(&bundle);
    error_clear(&error);
    return recipe;
}

static bool make(const struct arguments *arguments, struct error *error)
{
    struct recipe recipe = choose_recipe(arguments);
    const char *name = arguments->tag ? arguments->tag : recipe.name;
    bool is_made = arguments->output || arguments->archive ? write_file(arguments, &recipe, name, error)
                                                           : load(&recipe, name, error);

    return is_made && (arguments->output || puts(name) >= 0);
}

int command_image(int argc, char **argv, struct error *error)
{
    struct arguments arguments = {0};
    const struct flag flags[] = {{"deerflow", .is_set = &arguments.is_for_deerflow},
                                 {"gateway", .is_set = &arguments.is_gateway},
                                 {"ech", .value = &arguments.ech},
                                 {"tag", .value = &arguments.tag},
                                 {"output", .value = &arguments.output},
                                 {"archive", .value = &arguments.archive},
                                 {"arch", .value = &arguments.architecture},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN || !check(&arguments))
        return flags_exit_status(parsed);
    return make(&arguments, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
