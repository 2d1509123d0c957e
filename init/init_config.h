/* What the launcher has told init in variables, which no command gets to see. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct init_config {
    bool permits_debuggers;
    bool permits_browsers;
    bool marks_unread_input; /* see INIT_UNREAD_INPUT_MARK */
    bool must_be_readable;   /* for the holder: gVisor loads only a program that it may read */
    char *vanishing_folders; /* one a line; may be NULL */
    char
        *sidecar; /* its address, where the workload has a kernel of its own and must prove the seal itself */

    /* For each command; 0 leaves it as it is. */
    unsigned long long open_files;
    unsigned long long processes;
    unsigned long long data_bytes;

    /* Where commands run as another user than the operator. */
    char *shared_folders; /* one a line; NULL if they do not */
    uid_t operator_uid;
    gid_t operator_gid;
    long long started_at;
};

extern struct init_config init_config;

/* Comes first. */
void init_config_read(void);

/* A local sandbox is told its limits again with its variables, once it is known which of them a cgroup holds.
 */
void init_config_read_limits(void);

/* In a command's process, before its exec. */
void init_config_apply(void);

/* As root: gives the operator what has been made in the shared folders. */
void init_config_hand_back_files(void);
