/* What a company's proxy answers to our CONNECT, through the real proxy, once whole and once split. */
#include "fuzz/fake_network.h"
#include "fuzz/oracle.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"

#include <string.h>

#define OUR_CONNECT "CONNECT 11.0.0.1:443 HTTP/1.1\r\n"

/* Returns whether the client's hello reached the origin. `to_client` gets what the client has received. */
static bool run_once(struct slice answer, bool splits, struct writer *to_client)
{
    struct fake_network *network = fake_network_begin();
    uv_loop_t *loop = &network->proxy.loop;
    struct writer to_origin = {0};

    network->policy.upstream_proxy = (struct upstream_proxy){.host = {"11.0.0.1"}, .port = 3129};
    scratch_send(loop, network->client, slice_of("CONNECT allowed.test:443 HTTP/1.1\r\n\r\n"), false);
    scratch_send(loop, network->client, oracle_sound_hello(), false);
    scratch_receive(network->origin, &to_origin);
    HOLDS(slice_starts_with(writer_result(&to_origin), OUR_CONNECT) &&
          !target_contains(writer_result(&to_origin), "allowed.test"));

    to_origin.length = 0;
    scratch_send(loop, network->origin, answer, splits);
    scratch_settle(loop);
    scratch_receive(network->origin, &to_origin);
    scratch_receive(network->client, to_client);
    bool has_passed = to_origin.length > 0;
    HOLDS(!has_passed || target_is_same(writer_result(&to_origin), oracle_sound_hello()));
    HOLDS(has_passed == target_contains(fake_network_log(network), "\"decision\":\"allow\""));
    fake_network_end(network);
    free(to_origin.data);
    return has_passed;
}

void target_run(struct slice input)
{
    struct slice status = slice_after(input, slice_span(input, "\r\n") + strlen("HTTP/1.1 "));
    struct writer received[2] = {0};
    bool has_passed = run_once(input, false, &received[0]);

    HOLDS(run_once(input, true, &received[1]) == has_passed);
    HOLDS(target_is_same(writer_result(&received[0]), writer_result(&received[1])));
    HOLDS(!has_passed || slice_starts_with(status, "2"));

    /* Its error pages can quote our credentials. */
    HOLDS(has_passed || !target_contains(writer_result(&received[0]), "secret"));
    free(received[0].data);
    free(received[1].data);
}
