/*
 * The seal: an nftables output chain in the sandbox's own network namespace. In nft's words:
 *
 *     policy drop
 *     ip daddr 127.0.0.11 drop                    Docker's resolver, which may forward from the host
 *     oif lo accept
 *     ip daddr SIDECAR tcp dport 3128 accept
 *     ip daddr SIDECAR tcp sport PUBLISHED tcp flags ack accept
 */
#pragma once

#include <netinet/in.h>
#include <stddef.h>

#define DOCKER_RESOLVER "127.0.0.11"

/* Needs CAP_NET_ADMIN. Ends the process if it fails. */
void seal_namespace(struct in_addr sidecar, const uint16_t *published, size_t count);
