#include "approval/client/summary_sender.h"

#define BAD_REQUEST 400
#define NOT_FOUND 404

void summary_sender_note(struct summary_sender *sender, struct slice line)
{
    if (sender->sends_records && !sender->is_unwanted)
        summary_note(&sender->records, line);
}

void summary_sender_follow_policy(struct summary_sender *sender, const struct policy *policy)
{
    json_object_set_new(sender->facts, "policy", summary_policy_lines(policy));
    sender->has_new_facts = true;
}

void summary_sender_set_traffic(struct summary_sender *sender, json_t *traffic)
{
    if (!traffic || json_equal(traffic, sender->traffic)) {
        json_decref(traffic);
        return;
    }
    json_decref(sender->traffic);
    sender->traffic = traffic;
    sender->has_new_traffic = true;
}

void summary_sender_start_over(struct summary_sender *sender)
{
    sender->has_new_facts = sender->has_new_traffic = true;
    sender->is_unwanted = false;
}

static void on_answer(void *owner, const struct gateway_call_result *result)
{
    struct summary_sender *sender = owner;

    sender->call = NULL;
    if (result->failure[0] && result->status != BAD_REQUEST) {
        summary_sender_start_over(sender);
    } else {
        json_decref(sender->batch);
        sender->batch = NULL;
    }
    sender->is_unwanted = result->status == NOT_FOUND;
    if (sender->on_sent)
        sender->on_sent(sender);
}

/* A batch keeps its id until it is confirmed, so that a repeat is not counted twice. */
bool summary_sender_send(struct summary_sender *sender, struct gateway_endpoint *gateway, const char *token)
{
    if (sender->call || sender->is_unwanted)
        return sender->call != NULL;
    if (!sender->batch && (sender->batch = summary_take(&sender->records)))
        sender->batch_id = random_id();
    if (!sender->batch && !sender->has_new_facts && !sender->has_new_traffic)
        return false;
    json_t *body = json_pack("{sO* sO* sO* ss*}", "facts", sender->has_new_facts ? sender->facts : NULL,
                             "traffic", sender->traffic, "records", sender->batch, "batch_id",
                             sender->batch ? sender->batch_id.text : NULL);
    sender->call = body ? gateway_call_start(
                              gateway, (struct gateway_call_plan){"PUT", "/v1/sidecar/summary", body, token},
                              on_answer, sender)
                        : NULL;
    sender->has_new_facts &= !sender->call;
    sender->has_new_traffic &= !sender->call;
    return sender->call != NULL;
}

void summary_sender_free(struct summary_sender *sender)
{
    gateway_call_cancel(sender->call);
    json_decref(summary_take(&sender->records));
    json_decref(sender->batch);
    json_decref(sender->traffic);
    json_decref(sender->facts);
    *sender = (struct summary_sender){0};
}
