/* Address classes. Each line is an address, a service's range, or else 4 or 16 bytes that are an address. */
#include "fuzz/target.h"
#include "policy/address.h"

#include <string.h>

static enum address_class class_of(const struct address *address, struct address_rules rules)
{
    struct checked_address checked = {0};
    enum address_class kind = address_check(address, &rules, &checked);

    HOLDS(memcmp(&checked.address, kind == ADDRESS_PUBLIC ? address : &(struct address){0},
                 sizeof *address) == 0);
    HOLDS(address_class_word(kind)[0] && address_class_explain(kind)[0]);
    return kind;
}

/* These two are written from the RFCs, and not from the table under test. */
static bool is_for_nobody(const uint8_t ipv4[4])
{
    return ipv4[0] == 0 || ipv4[0] == 127 || (ipv4[0] == 169 && ipv4[1] == 254) || ipv4[0] >> 4 == 14 ||
           memcmp(ipv4, (uint8_t[]){168, 63, 129, 16}, 4) == 0;
}

static bool is_inside(const uint8_t ipv4[4])
{
    return ipv4[0] == 10 || (ipv4[0] == 172 && ipv4[1] >> 4 == 1) || (ipv4[0] == 192 && ipv4[1] == 168) ||
           (ipv4[0] == 100 && ipv4[1] >> 6 == 1) || ipv4[0] >= 240;
}

static void check_ipv4(const struct address *address, struct address_rules service)
{
    struct address wrapped[] = {*address, {{0, 0x64, 0xff, 0x9b}}, {{0x20, 0x02, [15] = 1}}};
    const uint8_t *ipv4 = &address->bytes[12];
    enum address_class kind = class_of(address, (struct address_rules){0});

    memcpy(&wrapped[1].bytes[12], ipv4, 4);
    memcpy(&wrapped[2].bytes[2], ipv4, 4);
    HOLDS(kind != ADDRESS_PUBLIC || !(is_for_nobody(ipv4) || is_inside(ipv4)));
    for (size_t i = 0; i < COUNT_OF(wrapped); i++) {
        HOLDS(class_of(&wrapped[i], (struct address_rules){0}) == kind);
        HOLDS(class_of(&wrapped[i], (struct address_rules){.own = {address, 1}}) != ADDRESS_PUBLIC);
        HOLDS(!is_for_nobody(ipv4) || class_of(&wrapped[i], service) != ADDRESS_PUBLIC);
    }
}

static void check_address(const struct address *address, struct address_rules service)
{
    enum address_class kind = class_of(address, (struct address_rules){0});
    enum address_class when_synthetic = class_of(address, (struct address_rules){.synthetic_dns = true});
    struct address again;

    HOLDS(address_parse(slice_of(address_format(address).text), &again) &&
          memcmp(address, &again, sizeof again) == 0);
    HOLDS(when_synthetic == kind || (kind == ADDRESS_SYNTHETIC && when_synthetic == ADDRESS_PUBLIC));
    HOLDS(service.range_count == 0 || class_of(address, service) != ADDRESS_PUBLIC ||
          address_is_in(address, service.ranges));
    if (address_is_ipv4(address))
        check_ipv4(address, service);
    else
        HOLDS(kind != ADDRESS_PUBLIC || address->bytes[0] >> 5 == 1 ||
              memcmp(address->bytes, "\0\x64\xff\x9b\0\0", 6) == 0);
}

void target_run(struct slice input)
{
    struct address_range range;
    struct address_rules service = {.ranges = &range};

    while (input.length > 0) {
        struct slice line = slice_cut(&input, '\n');
        struct address_range parsed;
        struct address address = {0};

        struct error error = {0};
        bool is_range = slice_has(line, '/') && address_parse_range(line, &parsed, &error);

        error_clear(&error);
        if (is_range) {
            HOLDS(address_parse_range(slice_of(address_format_range(&parsed).text), &range, &error) &&
                  memcmp(&parsed, &range, sizeof range) == 0);
            HOLDS(range.bits >= (address_is_ipv4(&range.first) ? 96 + 8 : 7));
            service.range_count = 1;
            address = range.first;
        } else if (!address_parse(line, &address)) {
            memcpy(&address, line.data, slice_first(line, sizeof address).length);
            address = line.length == 4 ? address_from_ipv4(line.data) : address;
        }
        check_address(&address, service);
    }
}
