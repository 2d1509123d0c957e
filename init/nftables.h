#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Writes one nftables table, and loads it whole or not at all. A rule is nftables_rule, then its matches, and
 * then one of the calls that end it. It goes to the last chain.
 */

/* `family` is an NFPROTO_ value, `hook` an NF_INET_ value, and a verdict NF_ACCEPT or NF_DROP. */
void nftables_table(uint8_t family, const char *name);
void nftables_chain(const char *name, uint32_t hook, uint32_t default_verdict);
void nftables_nat_chain(const char *name, uint32_t hook);
void nftables_rule(void);

/* `key` is NFT_META_IIF or NFT_META_OIF. */
void nftables_match_loopback(uint32_t key, bool is_loopback);
void nftables_match_destination(struct in_addr first, unsigned bits);
void nftables_match_family(uint8_t family);
void nftables_match_protocol(uint8_t protocol);
void nftables_match_socket_owner(uint32_t uid);

/* Whether the packet goes against its connection's first one. */
void nftables_match_reply(bool is_reply);

/* These follow a match of the protocol. */
void nftables_match_source_port(uint16_t port);
void nftables_match_destination_port(uint16_t port);
void nftables_match_tcp_flag(uint8_t flag);
void nftables_match_tcp_opening(bool is_opening); /* SYN without ACK */
void nftables_match_tcp_sequence(uint32_t number);
void nftables_match_icmp_type_other_than(uint8_t type);

void nftables_end_with_verdict(uint32_t verdict);
void nftables_end_with_reset(void);

/* Sends the packet's headers to a netlink socket that has joined this group. The next rule gets the packet.
 */
void nftables_end_with_log(uint16_t group);

/* Hands the packet to a transparent listener, without changing its addresses. */
void nftables_end_with_tproxy(struct in_addr address, uint16_t port);

/* In a NAT chain of the output hook: sends it to this port of loopback. */
void nftables_end_with_redirect(uint16_t port);

/* Needs CAP_NET_ADMIN. `fd` is a NETLINK_NETFILTER socket. False with errno set. */
bool nftables_load(int fd);
