#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Builds netlink messages, and sends them at once. It is written by hand, as libmnl has no static build. */

/* `header` is the family's own, which follows netlink's. At least one message must have NLM_F_ACK. */
void netlink_begin(uint16_t type, uint16_t flags, const void *header, size_t size);

void netlink_put(uint16_t type, const void *data, size_t size);
void netlink_put_text(uint16_t type, const char *text);
void netlink_put_big_endian(uint16_t type, uint32_t number);

void netlink_open_nest(uint16_t type);

/* SIZE_MAX closes all. */
void netlink_close_nests(size_t count);

/* Sends all that has been built. False with errno set, if the kernel has refused any of it. */
bool netlink_send(int fd);
