/*
 * How the launcher and postern-init talk.
 *
 * Init reports on standard output, a line for each check: "ok NAME: words" or "failed NAME: words".
 * "note NAME: words" says that it goes on without transparent connections. The line "pause" says that it
 * waits for a byte on standard input, and "end" that the report is whole.
 */
#pragma once

#include "base/exit_status.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

#define INIT_FOLDER "/.postern"
#define INIT_PATH "/.postern/postern-init"
#define INIT_ALIAS "/.postern/postern" /* a link to it, under which name it is `postern connect` */
#define SIDECAR_PORT 3128
#define CONTAINER_USER 65532          /* of Postern's own images */
#define INIT_LINK_ARGUMENT "--inside" /* the sidecar will connect, as system/inside_link.h describes */
#define INIT_RESUME_TRANSPARENT \
    't' /* ends a local init's pause, and has it prove transparent connections too */
#define BACKGROUND_LOG "/tmp/service.log"

#define INIT_GVISOR_CURE \
    "Register runsc with the argument --network=host, which gives it the sandbox's sealed network"

/* Node 22 warns of NODE_USE_ENV_PROXY at each start. This file takes away that one warning. */
#define NODE_HOOK_PATH "/.postern/node-hook.cjs"
#define NODE_HOOK_TEXT \
    "const emit = process.emit;\n" \
    "process.emit = function (event, warning) {\n" \
    "  if (event === 'warning' && warning && warning.code === 'UNDICI-EHPA') return false;\n" \
    "  return emit.apply(this, arguments);\n" \
    "};\n"

/* Where a sandbox finds the authorities to trust, if its policy opens TLS. */
#define TRUST_FOLDER "/.postern-trust"
#define TRUST_KEYSTORE "java.jks"
#define TRUST_NSS_LINK "nssdb-copy" /* to the empty tmpfs that init copies the folder nssdb into */

/* Where it finds what Postern has made for it. One folder there has files under the system's own paths. */
#define SUPPLIED_FOLDER "/.postern-files"
#define SUPPLIED_SYSTEM "system"

/* A command's variable, which init takes away: the folder to start it in. */
#define COMMAND_FOLDER_VARIABLE "POSTERN_COMMAND_FOLDER"

/*
 * Podman drops a command's last output if it ends with input unread. So its watcher then writes this and its
 * token to standard error, and reads on until the client, which takes them out, has closed the input.
 */
#define INIT_UNREAD_INPUT_MARK "\033]7770;unread;"

/* In a container, init turns POSTERN_SET_NAME into NAME. So no value can steer init itself. */
#define VARIABLE_PREFIX "POSTERN_SET_"

/* The variables of init_config.h. Each but the last three is a number. */
#define INIT_CONFIG_DEBUGGERS "POSTERN_INIT_DEBUGGERS"
#define INIT_CONFIG_BROWSERS "POSTERN_INIT_BROWSERS"
#define INIT_CONFIG_READABLE "POSTERN_INIT_READABLE"
#define INIT_CONFIG_MARKS_UNREAD "POSTERN_INIT_MARKS_UNREAD"
#define INIT_CONFIG_OPEN_FILES "POSTERN_INIT_OPEN_FILES"
#define INIT_CONFIG_PROCESSES "POSTERN_INIT_PROCESSES"
#define INIT_CONFIG_DATA_BYTES "POSTERN_INIT_DATA_BYTES"
#define INIT_CONFIG_OPERATOR_UID "POSTERN_INIT_OPERATOR_UID"
#define INIT_CONFIG_OPERATOR_GID "POSTERN_INIT_OPERATOR_GID"
#define INIT_CONFIG_STARTED_AT "POSTERN_INIT_STARTED_AT"
#define INIT_CONFIG_SIDECAR "POSTERN_INIT_SIDECAR"
#define INIT_CONFIG_SHARED_FOLDERS "POSTERN_INIT_SHARED_FOLDERS"
#define INIT_CONFIG_VANISHING_FOLDERS "POSTERN_INIT_VANISHING_FOLDERS"

/* Changes with this file. A sidecar's image names the version of its init in a label. */
#define INIT_PROTOCOL_VERSION 5

/*
 * Once its report is whole, PID 1 of either backend takes lines of one letter and a command's number. It
 * answers each with "NUMBER KILLED MEMORY_KILLS": how many processes it has killed for this request, and how
 * many the kernel has killed so far for lack of memory. In a container, it also sends that with the number 0
 * whenever the last count has grown. Before the answer to a query come lines "NUMBER vanishing PATH", for
 * what has been made outside the mounts.
 */
enum {
    INIT_REQUEST_END = 'e',       /* kill the command, and all that it has started */
    INIT_REQUEST_TERMINATE = 'E', /* the same, after SIGTERM and INIT_GRACE_MS */
    INIT_REQUEST_TIMEOUT = 't',   /* these two do as those, unless the command has finished */
    INIT_REQUEST_GRACEFUL_TIMEOUT = 'T',
    INIT_REQUEST_QUERY = 'q',
    INIT_REQUEST_FREEZE = 'f', /* these two have no number, and get no answer */
    INIT_REQUEST_THAW = 'w',
};
#define INIT_LINE_MAX 64
#define INIT_GRACE_MS 2000
#define INIT_VANISHING_WORD "vanishing"
#define INIT_VANISHING_MAX 8

/* A watcher writes this to its command's terminal when the command has stopped. Terminals ignore it. */
#define INIT_STOPPED_TEXT "7770;stopped"
#define INIT_STOPPED_MARK "\033]" INIT_STOPPED_TEXT "\a"

/*
 * A local init takes packets on standard input: one of those lines, or one byte and one descriptor. A strings
 * file holds NAME=VALUE strings, an empty one, and a command's words, each with its NUL.
 */
enum {
    INIT_REQUEST_SETUP = 's',   /* a strings file: the sandbox's variables, and its background command */
    INIT_REQUEST_COMMAND = 'c', /* a socket, on which a command_request follows */
};
#define INIT_SOCKETS_FD 3 /* the inside link, which init keeps stocked with fresh sockets */
#define INIT_NETWORK_FD 4 /* for the network helper: any socket of the sandbox's */

/*
 * It comes with a strings file and, without a terminal, three streams. Each later packet is a signal's
 * number.
 */
struct command_request {
    uint64_t number;     /* from the supervisor */
    bool wants_terminal; /* then the first answer is one byte, with the terminal's master */
    struct winsize size;
};

struct command_result {
    int32_t status;
    int32_t exec_error;
};
