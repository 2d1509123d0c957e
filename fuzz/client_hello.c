/*
 * The ClientHello. The first byte's low bits say whether ECH is denied, and whether the target is an address.
 */
#include "proxy/core/client_hello.h"
#include "fuzz/oracle.h"
#include "fuzz/target.h"

struct outcome {
    enum reason reason;
    struct client_hello hello;
    struct client_hello_scan scan;
};

static struct outcome check(struct slice stream, bool splits, const struct hostname *target,
                            enum policy_ech ech)
{
    struct outcome outcome = {0};
    uint32_t seed = slice_hash(stream);
    struct slice rest = splits ? stream : slice_of("");

    do {
        target_take_piece(&rest, &seed);
        outcome.reason = client_hello_check(&outcome.scan, slice_first(stream, stream.length - rest.length),
                                            target, ech, &outcome.hello)
                             .reason;
    } while (rest.length > 0 && !outcome.reason && !outcome.hello.is_whole);
    return outcome;
}

void target_run(struct slice input)
{
    uint8_t bits = target_take_byte(&input);
    enum policy_ech ech = bits & 1 ? ECH_DENY : ECH_OUTER;
    struct hostname target = {0};
    struct hostname theirs;

    HOLDS(bits & 2 || hostname_parse(slice_of("allowed.test"), &target) == HOSTNAME_VALID);
    struct outcome split = check(input, true, &target, ech);
    struct outcome whole = check(input, false, &target, ech);
    HOLDS(whole.reason == split.reason && whole.hello.has_ech == split.hello.has_ech);
    HOLDS(whole.reason || whole.hello.is_whole == split.hello.is_whole);
    if (whole.reason || !whole.hello.is_whole)
        return;
    HOLDS(!whole.hello.has_ech || ech == ECH_OUTER);

    struct server_name name = oracle_hello(input);
    struct slice text = {name.text, name.length};
    HOLDS(!name.is_accepted || name.is_present == (target.length > 0));
    HOLDS(!name.is_present ||
          (target_is_same(text, whole.hello.name) && hostname_parse(text, &theirs) == HOSTNAME_VALID &&
           hostname_equals(&theirs, &target)));
}
