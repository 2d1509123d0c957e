#include "approval/client/login.h"

#include "base/arena.h"
#include "base/json.h"
#include "system/file.h"
#include "system/state_folder.h"

#include <errno.h>
#include <unistd.h>

static const char *path_of(const char *suffix)
{
    return arena_format("%s/login.%s", state_folder(), suffix);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] ? value : NULL;
}

bool login_fill(const char **url, const char **token_file, struct error *error)
{
    if (*url || *token_file)
        return true;
    *url = variable("POSTERN_GATEWAY");
    *token_file = variable("POSTERN_TOKEN_FILE");
    if (*url || *token_file)
        return (*url && *token_file) ||
               error_add(error, "POSTERN_GATEWAY and POSTERN_TOKEN_FILE go together: set both");
    if (access(path_of("json"), F_OK) != 0)
        return true;
    json_t *login = json_load_file(path_of("json"), 0, NULL);
    bool is_known = json_number_at(login, "v") == LOGIN_FORMAT_VERSION;

    *url = arena_string(json_text(login, "url"));
    *token_file = path_of("token");
    json_decref(login);
    return is_known || error_add(error, "%s is damaged, or of a newer Postern: use `postern login` again",
                                 path_of("json"));
}

/* The old login goes first, so that a new token never meets an old address. */
bool login_save(const struct gateway_endpoint *gateway, struct error *error)
{
    json_t *login = json_pack("{si ss}", "v", LOGIN_FORMAT_VERSION, "url", gateway->url);
    char *text = json_dumps(login, JSON_INDENT(2));

    login_forget();
    bool is_saved = text && file_write(path_of("token"), slice_of(gateway->token.text), 0600) &&
                    file_write(path_of("json"), slice_of(text), 0600);
    if (!is_saved)
        error_add(error, "cannot write %s: %s", path_of("json"), strerror(errno));
    free(text);
    json_decref(login);
    return is_saved;
}

bool login_forget(void)
{
    bool was_there = unlink(path_of("json")) == 0;

    unlink(path_of("token"));
    return was_there;
}

static const char *for_a_shell(const char *word)
{
    struct string_list parts = {0};

    if (strspn(word, ASCII_ALPHANUMERICS "._-/:") == strlen(word))
        return word;
    for (struct slice rest = slice_of(arena_format("%s'", word)); rest.length > 0;)
        STRING_LIST_ADD(&parts, arena_copy(slice_cut(&rest, '\'')));
    return arena_format("'%s'", string_list_join(parts, "'\\''"));
}

const char *login_flags_for(const char *url, const char *token_file)
{
    const char *usual_url = NULL;
    const char *usual_file = NULL;
    struct error ignored = {0};
    bool is_usual =
        url && login_fill(&usual_url, &usual_file, &ignored) && usual_url && strcmp(url, usual_url) == 0;

    error_clear(&ignored);
    return !url || !token_file || is_usual
               ? ""
               : arena_format(" --gateway %s --token-file %s", for_a_shell(url), for_a_shell(token_file));
}
