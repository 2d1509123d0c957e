/* The sandbox's resolver: a query of any bytes, with c-ares as the judge of its answer; and the table of
 * names. */
#include "fuzz/target.h"
#include "proxy/inside/dns_message.h"
#include "proxy/inside/name_table.h"

#include <ares.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#define HEADER_SIZE 12

static void check_with_c_ares(struct slice answer, const struct hostname *name, struct in_addr address)
{
    struct hostent *host;
    struct hostname theirs;

    HOLDS(ares_parse_a_reply((const unsigned char *)answer.data, (int)answer.length, &host, NULL, NULL) ==
          ARES_SUCCESS);
    HOLDS(hostname_parse(slice_of(host->h_name), &theirs) == HOSTNAME_VALID &&
          hostname_equals(&theirs, name));
    HOLDS(memcmp(host->h_addr_list[0], &address, sizeof address) == 0 && !host->h_addr_list[1]);
    ares_free_hostent(host);
}

static void check_query(struct slice input)
{
    struct in_addr address = {inet_addr("198.18.0.9")};
    char bytes[DNS_MESSAGE_MAX];
    struct writer answer = WRITER_OVER(bytes);
    struct dns_query query;

    if (!dns_message_parse(input, &query))
        return;
    dns_message_answer(&query, query.name.length > 0 ? &address : NULL, &answer);
    HOLDS(!answer.failed && answer.length >= HEADER_SIZE && memcmp(bytes, input.data, 2) == 0);
    HOLDS(!dns_message_parse(writer_result(&answer),
                             &(struct dns_query){0})); /* so two resolvers cannot loop */
    if (query.name.length > 0)
        check_with_c_ares(writer_result(&answer), &query.name, address);
}

/* Each byte is a lookup, or a flood of them. An address never leads to another name than its first. */
static void check_table(struct slice steps)
{
    static struct inside_plan plan = {.range_bits = 17};
    struct in_addr given[64] = {0};
    struct name_table table;
    struct hostname name;
    struct hostname found;
    char text[32];
    unsigned made_up = 0;

    plan.range.s_addr = inet_addr("198.18.0.0");
    name_table_init(&table, &plan, slice_hash(steps));
    while (steps.length > 0) {
        uint8_t step = target_take_byte(&steps);

        for (int count = step == UINT8_MAX ? NAME_TABLE_RANK_MAX / 2 + 1 : 0; count > 0 && made_up < 9000;
             count--) {
            snprintf(text, sizeof text, "flood%u.test", made_up++);
            HOLDS(hostname_parse(slice_of(text), &name) == HOSTNAME_VALID);
            name_table_address(&table, &name, RANK_UNLISTED);
        }
        size_t index = step % COUNT_OF(given);
        enum name_rank rank = index % RANK_COUNT;

        snprintf(text, sizeof text, "name%zu.test", index);
        HOLDS(hostname_parse(slice_of(text), &name) == HOSTNAME_VALID);
        bool is_known = name_table_find(&table, given[index], &found);
        struct in_addr address = name_table_address(&table, &name, rank);

        HOLDS(is_known ? hostname_equals(&found, &name) && address.s_addr == given[index].s_addr
                       : rank == RANK_UNLISTED || !given[index].s_addr);
        HOLDS((ntohl(address.s_addr) ^ ntohl(plan.range.s_addr)) >> (32 - plan.range_bits) == 0);
        HOLDS(table.ranks[RANK_UNLISTED].count <= NAME_TABLE_RANK_MAX);
        given[index] = address;
    }
    name_table_free(&table);
}

void target_run(struct slice input)
{
    if (target_take_byte(&input) == 'T')
        check_table(slice_first(input, 64));
    else
        check_query(input);
}
