/*
 * The firewall of a pod, whose sidecar shares the workload's network namespace and is told apart by its user
 * ID. It knows nothing of the policy, so a CNI plugin can set it up, and a reload need not touch it. In nft's
 * words:
 *
 *     chain divert, nat at output
 *         oif lo accept
 *         meta skuid SIDECAR accept
 *         meta nfproto ipv4 udp dport 53 redirect to RESOLVER
 *         meta nfproto ipv4 meta l4proto tcp redirect to TRANSPARENT
 *
 *     chain refuse, at output                          it resets what would otherwise get through, or hang
 *         meta skuid SIDECAR accept
 *         tcp dport METRICS tcp flags syn / syn,ack reject with tcp reset
 *         meta nfproto ipv6 oif != lo tcp flags syn / syn,ack reject with tcp reset
 *
 *     chain leave, at postrouting, policy drop         only there is a diverted packet's interface final
 *         oif lo accept
 *         meta skuid SIDECAR accept
 *         tcp flags != syn / syn,ack ct direction original accept     a socket that is closed has no owner
 *         tcp|udp sport PORT ct direction reply accept                for each declared port
 *         icmpv6 type != echo-request accept                          the kernel's neighbour discovery
 */
#pragma once

#include <stdbool.h>

/* `rules` is as in POD_FIREWALL_ANNOTATION. Needs CAP_NET_ADMIN. False with errno set; EDOM for a wrong text.
 */
bool pod_firewall_install(const char *rules);
