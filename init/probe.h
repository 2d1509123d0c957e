/*
 * The proof, made from inside before any workload starts: the sidecar answers, and nothing else can be sent.
 * It sends only to the launcher's own sidecar and canary, and otherwise reads the kernel's state.
 */
#pragma once

#include <netinet/in.h>

/* For a namespace with only loopback. The launcher listens on `canary_port` of the host's, by TCP and UDP. */
void probe_loopback_only(const char *instance, uint16_t canary_port);

/* For a sealed namespace. The canary is another port of the sidecar's address. */
void probe_sealed(const char *instance, struct in_addr sidecar);

/* After either, for the rules of diversion.h. `range` is the synthetic range's first address. */
void probe_transparent(struct in_addr range);

/* What this process could do to get round either. */
void probe_privileges(void);

/* gVisor cannot see the holder's mark. But only the seal, in the kernel below it, refuses a datagram in this
 * way. */
void probe_seal_from_gvisor(struct in_addr sidecar);
