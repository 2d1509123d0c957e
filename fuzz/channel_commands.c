/*
 * What a sidecar reads on its channel. The first part is a setup line. Each line of the second is a command,
 * given once to a proxy with an open tunnel, and once to one whose client waits for a person.
 */
#include "proxy/control/channel_commands.h"
#include "base/json.h"
#include "fuzz/fake_network.h"
#include "fuzz/oracle.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"
#include "proxy/process/setup.h"

#include <stdio.h>
#include <string.h>

#define COMMANDS_MAX 16

static void check_setup(struct slice line)
{
    struct options options = {0};
    struct policy policy;
    struct error error = {0};
    json_t *setup = json_loadb(line.data, line.length, 0, NULL);
    bool is_valid = setup_parse(line, &options, &policy, &error);

    HOLDS(is_valid != error_is_set(&error));
    if (is_valid) {
        const json_t *relay = json_object_get(setup, "relay");

        /* Nothing is cut short or left out, and no port is published without a token. */
        HOLDS(json_number_at(setup, "v") == CHANNEL_VERSION);
        HOLDS(strcmp(options.identity.sandbox, json_text(setup, "name")) == 0);
        HOLDS(options.refused_count == json_array_size(json_object_get(setup, "refuse")));
        HOLDS(options.published.count == json_array_size(json_object_get(relay, "ports")));
        HOLDS(strcmp(options.published.token, json_text(relay, "token")) == 0);
        HOLDS(options.published.count == 0 || options.published.token[0]);
        keys_free_policy(&policy);
    }
    options_free(&options);
    error_clear(&error);
    json_decref(setup);
}

/* All that a command can change. */
struct snapshot {
    uint64_t logged;
    uint64_t reloads;
    size_t open;
    size_t grants;
    bool is_frozen;
};

static struct snapshot snapshot_of(const struct proxy *proxy)
{
    return (struct snapshot){
        .logged = proxy->log.written + pool_bytes(&proxy->log.queue).length,
        .reloads = proxy->counts.reloads,
        .open = proxy->active.count,
        .grants = proxy->approvals.grants.count,
        .is_frozen = proxy->is_frozen,
    };
}

static bool allows_tunnel(const struct policy *policy)
{
    struct target target;

    HOLDS(!target_parse(slice_of("allowed.test:443"), 0, &target).reason);
    return !policy_decide(policy, &target, PROTOCOL_TUNNEL).reason;
}

static void check_effect(const struct proxy *proxy, const json_t *command, struct snapshot before)
{
    const char *type = json_text(command, "type");
    struct snapshot after = snapshot_of(proxy);
    char synced[64];

    if (strcmp(type, "freeze") == 0)
        HOLDS(after.is_frozen && after.open == 0);
    else
        HOLDS(after.is_frozen == (before.is_frozen && strcmp(type, "thaw") != 0));
    if (strcmp(type, "reload") == 0)
        HOLDS(after.reloads == before.reloads + 1 && (after.open == 0 || allows_tunnel(proxy->policy)));
    else
        HOLDS(after.reloads == before.reloads);
    if (strcmp(type, "forget") == 0)
        HOLDS(after.grants == grant_table_count_undecided(&proxy->approvals.grants));
    snprintf(synced, sizeof synced, "{\"type\":\"synced\",\"id\":%lld}\n", json_number_at(command, "id"));
    if (strcmp(type, "sync") == 0)
        HOLDS(target_contains(pool_bytes(&proxy->log.queue), synced));
}

/* Returns whether it was valid. An invalid one changes nothing. */
static bool dispatch(struct proxy *proxy, struct slice line, const json_t *command)
{
    struct snapshot before = snapshot_of(proxy);
    struct error error = {0};
    bool is_valid = channel_commands_dispatch(proxy, line, &error);
    struct snapshot after = snapshot_of(proxy);

    if (is_valid) {
        HOLDS(json_text(command, "type")[0] && !error_is_set(&error));
        check_effect(proxy, command, before);
    } else {
        HOLDS(after.logged == before.logged && after.reloads == before.reloads && after.open == before.open &&
              after.grants == before.grants && after.is_frozen == before.is_frozen);
    }
    error_clear(&error);
    scratch_settle(&proxy->loop);
    return is_valid;
}

static void run_with_tunnel(struct slice lines)
{
    struct fake_network *network = fake_network_begin();
    struct proxy *proxy = &network->proxy;
    bool may_have_ended = false;

    scratch_send(&proxy->loop, network->client, slice_of("CONNECT allowed.test:443 HTTP/1.1\r\n\r\n"), false);
    scratch_send(&proxy->loop, network->client, oracle_sound_hello(), false);
    HOLDS(target_contains(fake_network_log(network), "\"decision\":\"allow\""));
    for (int i = 0; i < COMMANDS_MAX && lines.length > 0; i++) {
        struct slice line = slice_cut(&lines, '\n');
        json_t *command = json_loadb(line.data, line.length, 0, NULL);

        /* A rule allowed it, so no person's decision can end it. */
        if (dispatch(proxy, line, command) &&
            (proxy->is_frozen || strcmp(json_text(command, "type"), "reload") == 0))
            may_have_ended = true;
        HOLDS(may_have_ended || proxy->active.count == 1);
        json_decref(command);
    }
    fake_network_end(network);
    fake_network_reset(network);
}

static void run_with_waiting_client(struct slice lines)
{
    struct fake_network *network = fake_network_begin();
    struct proxy *proxy = &network->proxy;
    bool may_be_allowed = false;

    proxy->approvals.has_gateway = true;
    proxy->policy->approval_wait = 60;
    scratch_send(&proxy->loop, network->client, slice_of("CONNECT asked.test:443 HTTP/1.1\r\n\r\n"), false);
    HOLDS(proxy->active.count == 1 && grant_table_count_undecided(&proxy->approvals.grants) == 1);
    for (int i = 0; i < COMMANDS_MAX && lines.length > 0; i++) {
        struct slice line = slice_cut(&lines, '\n');
        json_t *command = json_loadb(line.data, line.length, 0, NULL);

        /* A new policy could send the client to an address that the fake network does not have. */
        if (strcmp(json_text(command, "type"), "reload") != 0 && dispatch(proxy, line, command) &&
            slice_starts_with(slice_of(json_text(command, "decision")), "allow_") &&
            json_number_at(command, "port") == PORT_HTTPS)
            may_be_allowed = true;
        HOLDS(may_be_allowed || (network->asked.length == 0 && network->origin < 0));
        json_decref(command);
    }
    fake_network_end(network);
    fake_network_reset(network);
}

void target_run(struct slice input)
{
    check_setup(target_take_part(&input));
    run_with_tunnel(input);
    run_with_waiting_client(input);
}
