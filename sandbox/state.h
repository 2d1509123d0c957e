/* What is known of one sandbox, and its file in the state folder. Only its supervisor changes it. */
#pragma once

#include "base/error.h"
#include "config/settings.h"
#include "sandbox/files/mount_table.h"

#include <sys/types.h>

#define STATE_FORMAT_VERSION 1
#define SANDBOX_NAME_MAX 63

enum sandbox_status {
    SANDBOX_STARTING,
    SANDBOX_RUNNING,
    SANDBOX_FROZEN,
    SANDBOX_CUT_OFF, /* its sidecar has stopped */
    SANDBOX_STOPPING,

    /* No file says these. */
    SANDBOX_DEAD,          /* its supervisor is gone */
    SANDBOX_NOT_ANSWERING, /* its supervisor is there, and may be stopped or stuck */
};

struct published_url {
    uint16_t port;
    const char *url;
    const char *link; /* for a browser; may be NULL */
};

/* Its texts and lists are in the arena. */
struct sandbox_state {
    const char *name;
    const char *instance;
    const char *backend;
    const char *created;
    uint64_t created_ms;       /* since the epoch; 0 in a file of an earlier Postern */
    struct string_list labels; /* NAME=VALUE */
    struct string_list quiet_rules;
    const char *gateway_url; /* both NULL for this user's own */
    const char *token_path;
    enum sandbox_status status; /* from a file, it may be out of date: see launcher/lookup.h */
    pid_t supervisor;           /* 0 while it starts */
    const char *cause_of_end;   /* NULL, unless the supervisor has ended it */
    const char *control_path;
    unsigned control_version;

    const char *digest;
    struct string_list parts; /* of the digest, as NAME=VALUE. They are for people: nothing acts on them. */

    enum policy_mode mode;
    bool is_learning;
    bool has_upstream_proxy;
    const char *image; /* NULL for a local sandbox */
    const char *workspace;
    const char *audit_path;
    struct mount_table mount_table;
    struct string_list variable_names;
    struct string_list setting_marks; /* see config/setting_marks.h */
    struct string_list file_marks;    /* those of its policy file, which flags may have overridden */
    uint32_t command_timeout;
    bool has_tools;
    bool has_other_user;
    bool has_background_command;

    const char *token; /* NULL, unless it publishes ports */
    struct published_url published[PUBLISHED_PORTS_MAX];
    size_t published_count;
    uint16_t metrics_port; /* on the host; or 0 */

    /* What its backend needs to find it again, as NAME=VALUE. */
    struct string_list engine;

    struct string_list cgroups;
};

/* `what` is "a sandbox's name", say. */
MUST_USE bool state_check_name(const char *name, const char *what, struct error *error);

/* Of all sandboxes, in order. */
struct string_list state_names(void);

/* `*state` gets NULL if there is no such sandbox. A file from a newer Postern is a failure. */
MUST_USE bool state_load(const char *name, struct sandbox_state **state, struct error *error);

/* The content of its file, and back. Both give NULL on failure. `source` is for the error. */
json_t *state_to_json(const struct sandbox_state *state);
struct sandbox_state *state_from_json(json_t *content, const char *name, const char *source,
                                      struct error *error);

enum state_file {
    STATE_FILE_OWN,
    STATE_FILE_MISSING,
    STATE_FILE_TAKEN, /* by another sandbox of that name, which was started while the file was missing */
};

enum state_file state_check_file(const struct sandbox_state *state);

/* Replaces its file in one step. */
MUST_USE bool state_save(const struct sandbox_state *state, struct error *error);

/* Where a sandbox that opens TLS has the files that its clients trust. */
const char *state_trust_folder(const char *instance);

/* Where it has the files of sandbox/files/supplied.h. */
const char *state_supplied_folder(const char *instance);

/* Where a sandbox's sidecar asks for host ports. It is there only while the sandbox starts. */
const char *state_host_link_path(const char *instance);

/* Removes its file, its sockets and those folders. */
void state_forget(const struct sandbox_state *state);

/* Its status, or SANDBOX_DEAD. */
enum sandbox_status state_status(const struct sandbox_state *state);

/* Whether it is stopping or dead. */
bool state_is_over(const struct sandbox_state *state);

const char *state_status_word(enum sandbox_status status);

/* What `ls --json` shows. */
json_t *state_public_json(const struct sandbox_state *state);
