#include "cli/approvals/gateway_client.h"

#include "approval/client/local_gateway.h"
#include "approval/client/login.h"
#include "base/exit_status.h"
#include "system/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int gateway_client_open(const struct gateway_choice *choice, struct gateway_endpoint *gateway,
                        struct error *error)
{
    struct gateway_choice chosen = *choice;

    if (!chosen.url && !chosen.token_file && !state_folder_open(error))
        return EXIT_FAILURE;
    if (!login_fill(&chosen.url, &chosen.token_file, error))
        return EXIT_USAGE;
    if (chosen.url || chosen.token_file)
        return gateway_endpoint_parse(gateway, chosen.url, chosen.token_file, error) ? EXIT_SUCCESS
                                                                                     : EXIT_USAGE;
    return local_gateway_find(gateway, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

json_t *gateway_client_call(const struct gateway_endpoint *gateway, const char *method, const char *route,
                            json_t *body, struct error *error)
{
    struct gateway_call_result result =
        gateway_call_and_wait(gateway, (struct gateway_call_plan){method, route, body});

    if (!result.failure[0])
        return result.body;
    if (result.status == 404 || result.status == 409)
        error_add(error, "%s", result.failure);
    else if (strcmp(json_text(result.body, "error"), "forbidden") == 0)
        error_add(error, "the gateway at %s refuses: %s. To be someone else, see postern login --help",
                  gateway->url, result.failure);
    else if (result.status == 400 || result.status == 403)
        error_add(error, "the gateway at %s refuses: %s", gateway->url, result.failure);
    else
        error_add(error, "the gateway at %s fails: %s", gateway->url, result.failure);
    json_decref(result.body);
    return NULL;
}

bool gateway_client_write_token(const char *token, const char *path, struct error *error)
{
    if (!path)
        return puts(token) >= 0;

    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    bool is_written =
        fd >= 0 && ftruncate(fd, 0) == 0 && fchmod(fd, 0600) == 0 && dprintf(fd, "%s\n", token) > 0;

    if (!is_written)
        error_add(error, "cannot write %s: %s", path, strerror(errno));
    close(fd);
    return is_written;
}

const char *gateway_client_user(void)
{
    const struct passwd *account = getpwuid(getuid());
    struct slice name = slice_of(account ? account->pw_name : "");

    if (name.length == 0 || slice_span(name, ASCII_ALPHANUMERICS "._-@") < name.length)
        return arena_format("uid %u (command line)", getuid());
    return arena_format("%.48s (command line)", name.data);
}
