#include "kubernetes/webhook.h"

#include "approval/gateway/server.h"
#include "config/base_policy.h"
#include "kubernetes/admission.h"
#include "kubernetes/pod_policy.h"
#include "system/file.h"
#include "tls/bundle.h"

/* As a variable, with each $ doubled, it must stay below the kernel's 128 KiB. */
#define FILE_MAX (60 * KIB)

#define RENEWAL_CHECK_MS 1000

/* The cluster goes on sending to a pod for a moment after its SIGTERM. */
#define LAST_CALLS_MS 3000

struct webhook_server {
    uv_loop_t loop;
    struct server server;
    const struct webhook_options *options;
    uv_timer_t renewal;
    uv_timer_t end;
    uv_signal_t signals[2];
};

static bool read_file(const char *path, const char **text, struct error *error)
{
    if (!path || (*text = file_read(path, FILE_MAX).data))
        return true;
    error_add(error, "cannot read %s, or it has more than 60 KiB", path);
    return false;
}

static bool check_base_policy(const char *path, const char *text, struct error *error)
{
    struct base_policy base;

    if (!base_policy_parse(path, slice_of(text), &base, error))
        return false;
    base_policy_free(&base);
    return true;
}

static bool check_default_policy(const char *path, const char *text, struct error *error)
{
    struct policy policy;

    if (!pod_policy_load(path, text, &policy, error))
        return false;
    keys_free_policy(&policy);
    return true;
}

static bool check_authorities(const char *path, const char *text, struct error *error)
{
    struct bundle bundle = {0};
    bool has_some = bundle_add_pem(&bundle, text) && bundle.count > 0;

    bundle_free(&bundle);
    return has_some || error_add(error, "%s must hold certificates in PEM", path);
}

bool webhook_read_settings(struct webhook_options *options, struct error *error)
{
    struct injection_settings *settings = &options->settings;
    const struct {
        const char *path;
        const char **text;
        bool (*check)(const char *path, const char *text, struct error *error);
    } files[] = {{options->gateway_authority_path, &settings->gateway_authority, check_authorities},
                 {options->base_policy_path, &settings->base_policy, check_base_policy},
                 {options->default_policy_path, &settings->default_policy, check_default_policy},
                 {options->authorities_path, &settings->authorities, check_authorities}};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i].path && !(read_file(files[i].path, files[i].text, error) &&
                               files[i].check(files[i].path, *files[i].text, error)))
            return false;
    }
    return true;
}

static void on_head(struct exchange *exchange, const struct http_request *request)
{
    static enum admission_step steps[] = {ADMISSION_MUTATE, ADMISSION_VALIDATE};
    struct slice query = request->path;
    struct slice path = slice_cut(&query, '?');

    if (slice_equals(path, "/healthz"))
        server_answer(exchange, 200, "text/plain", slice_of("ok\n"));
    else if (slice_equals(request->method, "POST") &&
             (slice_equals(path, "/mutate") || slice_equals(path, "/validate")))
        exchange->data = &steps[slice_equals(path, "/validate")];
    else
        server_refuse(exchange, 404, "no_route", "there are POST /mutate, POST /validate and GET /healthz");
}

static void on_body(struct exchange *exchange, struct slice body)
{
    const struct webhook_server *webhook = CONTAINER_OF(exchange->server, struct webhook_server, server);
    struct arena_mark mark = arena_mark();
    struct injection_settings settings = webhook->options->settings;
    struct error error = {0};
    json_t *answer = read_file(webhook->options->gateway_authority_path, &settings.gateway_authority, &error)
                         ? admission_answer(body, *(enum admission_step *)exchange->data, &settings)
                         : NULL;
    char *text = json_dumps(answer, JSON_COMPACT);

    if (text)
        server_answer(exchange, 200, "application/json", slice_of(text));
    else if (error_is_set(&error))
        server_refuse(exchange, 503, "settings", error_cause(&error).text);
    else
        server_refuse(exchange, 400, "bad_request", "the body is not an AdmissionReview");
    free(text);
    json_decref(answer);
    error_clear(&error);
    arena_release(mark);
}

static void on_closed(struct exchange *exchange)
{
    exchange->data = NULL;
}

static void on_renewal_check(uv_timer_t *timer)
{
    server_tls_refresh(CONTAINER_OF(timer, struct webhook_server, renewal)->options->tls);
}

static void on_end(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void on_signal(uv_signal_t *signal, int number)
{
    struct webhook_server *webhook = signal->data;

    webhook->server.keeps_connections = false;
    uv_timer_start(&webhook->end, on_end,
                   number == SIGTERM && !uv_is_active((uv_handle_t *)&webhook->end) ? LAST_CALLS_MS : 0, 0);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void webhook_serve(const struct webhook_options *options)
{
    static const struct server_hooks hooks = {.on_head = on_head, .on_body = on_body, .on_closed = on_closed};
    static const int numbers[] = {SIGTERM, SIGINT};
    struct webhook_server webhook = {.options = options};

    INVARIANT(uv_loop_init(&webhook.loop) == 0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&webhook.loop, &webhook.signals[i]);
        webhook.signals[i].data = &webhook;
        uv_signal_start(&webhook.signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(&webhook.loop, &webhook.end);
    uv_timer_init(&webhook.loop, &webhook.renewal);
    uv_timer_start(&webhook.renewal, on_renewal_check, RENEWAL_CHECK_MS, RENEWAL_CHECK_MS);
    server_start(&webhook.server, &webhook.loop, &hooks, options->listener, -1);
    webhook.server.tls = options->tls;
    webhook.server.keeps_connections = true;
    uv_run(&webhook.loop, UV_RUN_DEFAULT);

    server_stop(&webhook.server);
    uv_walk(&webhook.loop, close_handle, NULL);
    uv_run(&webhook.loop, UV_RUN_DEFAULT);
    uv_loop_close(&webhook.loop);
}
