/* The subcommands of postern-init. Each takes the arguments after its name, and returns the exit status. */
#pragma once

/* INSTANCE CANARY_PORT [SYNTHETIC_RANGE]: PID 1 of a local sandbox, which also starts each command. */
int local_main(char **arguments);

/* Serves the inside link of a local sandbox, from outside it: nothing in there ever has a capability. */
int network_helper_main(char **arguments);

/* INSTANCE SIDECAR [--inside] [PUBLISHED_PORT]...: seals a container's network namespace, proves and holds
 * it. */
int holder_hold(char **arguments);

/* The holder of mode `open`, which only waits: Podman fills a volume when its first container starts. */
int holder_lend(char **arguments);

/* INSTANCE|open [BACKGROUND_COMMAND]...: PID 1 of the workload's container. */
int container_idle(char **arguments);

/* UID:GID NAME HOME [first]: gives that container's user a name, with `first` even if it has one, and links
 * to the supplied system files. */
int settle_main(char **arguments);

/* TOKEN NUMBER COMMAND...: what the engine runs for each command. */
int container_command(char **arguments);

/* TOKEN SIGNAL: signals that command, which the engine would not. */
int container_signal(char **arguments);

/* workspace NAME, or memory|processes|cpus LIMIT: makes that file, or tries to pass that limit. */
int trial_main(char **arguments);

/* [RULES]: sets up a pod's firewall, unless the CNI plugin has, and proves it. */
int pod_main(char **arguments);

/* Without the launcher, as in docker/compose. SIDECAR [--inside]: the same, until a signal. */
int holder_seal(char **arguments);

/* A health check: whether this container is in such a namespace. */
int container_is_sealed(char **arguments);

/* COMMAND...: runs it confined, if so. */
int container_enter(char **arguments);

/* FILE: writes this namespace's addresses there, for the sidecar's --refuse-from. */
int survey_to_file(char **arguments);

/* Prints "address A" for each of this namespace's addresses, and "taken A/N" for each IPv4 range in use. */
int survey_main(char **arguments);
