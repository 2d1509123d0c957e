openapi: 3.1.0
info:
  title: Postern gateway
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    Sidecars call a gateway; it never calls them. Another gateway can take the place of Postern's:

    - the `sidecar` operations are all that `postern-proxy --gateway` needs;
    - with the `launcher` operations, `postern run`, `up` and `token` can use it;
    - with the `operator` operations, so can `postern approvals`, `approve`, `deny`, `grants` and `revoke`.

    Fields may be added, so ignore those that you do not know. A request has at most 16 KiB of head and 512 KiB of
    body, and each connection carries one. Every failure is an `Error`.
servers: [{url: "http://127.0.0.1:7070"}]
security: [{operator: []}]

paths:
  /v1/sidecar/requests:
    put:
      tags: [sidecar]
      operationId: reportRequests
      summary: Report all of the sandbox's undecided requests
      description: |
        The list is always whole, so sending it twice changes nothing. An id keeps the host and port with which it
        first came. A request that is no longer listed can still be decided.
      security: [{sidecar: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [temporary_grant_ttl, requests]
              properties:
                temporary_grant_ttl: {$ref: "#/components/schemas/Ttl"}
                allow_domains:
                  description: The first 1,000 allow rules, for finding near misses.
                  type: array
                  maxItems: 1000
                  items: {type: string}
                withdraw_others:
                  description: Drop the undecided requests that are not listed. It is set after a reload.
                  type: boolean
                frozen:
                  description: It is in every report while the sandbox is frozen.
                  type: object
                  required: [freeze_id, violations, trail]
                  properties:
                    freeze_id: {$ref: "#/components/schemas/Id"}
                    violations: {$ref: "#/components/schemas/Count"}
                    trail: {$ref: "#/components/schemas/Trail"}
                requests:
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [request_id, host, port, attempts, waiting]
                    properties:
                      request_id: {$ref: "#/components/schemas/Id"}
                      host: {$ref: "#/components/schemas/Host"}
                      port: {$ref: "#/components/schemas/Port"}
                      attempts: {$ref: "#/components/schemas/Count"}
                      waiting: {$ref: "#/components/schemas/Count"}
      responses:
        "200": {description: Stored., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sidecar/decisions:
    get:
      tags: [sidecar]
      operationId: awaitDecisions
      summary: Fetch the sandbox's decisions since a revision
      description: |
        A sidecar starts from 0, and so gets back all that is in force. It passes each answer's `revision` as the
        next `after`. One malformed decision makes it drop the whole answer. A 401 makes it forget every decision.
      security: [{sidecar: []}]
      parameters: [$ref: "#/components/parameters/after", $ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: The decisions, oldest first; none if `wait` has run out.
          content:
            application/json:
              schema:
                type: object
                required: [revision, decisions]
                properties:
                  revision: {$ref: "#/components/schemas/Count"}
                  verdict: {$ref: "#/components/schemas/Verdict"}
                  decisions:
                    type: array
                    items:
                      type: object
                      required: [request_id, host, port, decision]
                      properties:
                        request_id: {$ref: "#/components/schemas/Id"}
                        host: {$ref: "#/components/schemas/Host"}
                        port: {$ref: "#/components/schemas/Port"}
                        decision: {enum: [deny, allow_temporary, allow_sandbox, revoke]}
                        seconds_left:
                          description: |
                            Needed with `allow_temporary`, and counted from now, so the two clocks need not agree.
                            The sidecar never grants more than its own `temporary_grant_ttl`.
                          type: [integer, "null"]
                          minimum: 0
                        decided_by: {description: For the audit log., type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/gateway:
    get:
      tags: [launcher]
      operationId: describeGateway
      summary: Check the token
      responses:
        "200":
          description: The token is the operator's.
          content:
            application/json:
              schema: {type: object, required: [version], properties: {version: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{instance}:
    parameters:
      - {name: instance, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    put:
      tags: [launcher]
      operationId: enrolSandbox
      summary: Make a sandbox known, with the token that its sidecar will show
      description: Repeating it changes nothing. Another token or name for a known instance is a 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, token]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                token: {type: string, pattern: "^[A-Za-z0-9._~+/=-]{32,512}$"}
                local:
                  description: It is in the gateway's own state folder, which tells when it has died.
                  type: boolean
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      tags: [launcher]
      operationId: endSandbox
      summary: End a sandbox, with its token, cards and grants
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    get:
      tags: [operator]
      operationId: listSandboxes
      summary: List the sandboxes that have not ended
      responses:
        "200":
          description: By name. A launcher enrols a sandbox with its first request.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes:
                    type: array
                    items:
                      type: object
                      required: [instance, name, local, connected, undecided]
                      properties:
                        instance: {$ref: "#/components/schemas/Id"}
                        name: {$ref: "#/components/schemas/Name"}
                        local: {type: boolean}
                        connected: {type: boolean}
                        undecided: {$ref: "#/components/schemas/Count"}
        default: {$ref: "#/components/responses/Error"}

  /v1/changes:
    get:
      tags: [operator]
      operationId: awaitChange
      summary: Wait until any list may have changed
      parameters: [$ref: "#/components/parameters/after", $ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: A revision other than `after` means a change. A grant's expiry is none.
          content:
            application/json:
              schema: {type: object, required: [revision], properties: {revision: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests:
    get:
      tags: [operator]
      operationId: listRequests
      summary: List the undecided requests of connected sidecars
      description: Each sandbox's oldest comes before any sandbox's second, so none can crowd the others out.
      parameters:
        - $ref: "#/components/parameters/sandbox"
        - $ref: "#/components/parameters/limit"
        - {name: per_sandbox, in: query, schema: {type: integer, minimum: 0, maximum: 2000}}
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}:
    get:
      tags: [operator]
      operationId: describeRequest
      summary: Show one request, decided or not
      parameters: [$ref: "#/components/parameters/id"]
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}/decision:
    post:
      tags: [operator]
      operationId: decide
      summary: Decide a request
      description: |
        The answer follows once the decision is on disk. The same decision again changes nothing, and renews no
        grant. Another one, or any after a revocation, is a 409.
      parameters: [$ref: "#/components/parameters/id"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [decision]
              properties:
                decision: {enum: [deny, allow_temporary, allow_sandbox]}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/revocations:
    post:
      tags: [operator]
      operationId: revoke
      summary: Take back a sandbox's grants and denials for a host
      description: Connections that they let through are closed, even if the grant has expired. None to revoke is a 404.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sandbox, host]
              properties:
                sandbox: {description: A name or an instance., type: string}
                host: {type: string}
                port: {$ref: "#/components/schemas/Port"}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200":
          description: What was revoked.
          content:
            application/json:
              schema:
                type: object
                required: [revoked]
                properties:
                  revoked:
                    type: array
                    items:
                      type: object
                      required: [request_id, instance, host, port, decision, connected]
                      properties:
                        connected: {description: "If not, it holds until its sidecar calls again.", type: boolean}
                        request_id: {$ref: "#/components/schemas/Id"}
                        instance: {$ref: "#/components/schemas/Id"}
                        host: {$ref: "#/components/schemas/Host"}
                        port: {$ref: "#/components/schemas/Port"}
                        decision: {enum: [deny, allow_temporary, allow_sandbox]}
        default: {$ref: "#/components/responses/Error"}

  /v1/freezes:
    get:
      tags: [operator]
      operationId: listFreezes
      summary: List the frozen sandboxes whose supervisors are calling
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [freezes]
                properties:
                  freezes:
                    type: array
                    items:
                      type: object
                      required: [freeze_id, sandbox, instance, violations, trail, verdict]
                      properties:
                        freeze_id: {$ref: "#/components/schemas/Id"}
                        sandbox: {$ref: "#/components/schemas/Name"}
                        instance: {$ref: "#/components/schemas/Id"}
                        violations: {$ref: "#/components/schemas/Count"}
                        trail: {$ref: "#/components/schemas/Trail"}
                        verdict: {enum: [resume, stop, null]}
        default: {$ref: "#/components/responses/Error"}

  /v1/freezes/{id}/verdict:
    parameters:
      - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    post:
      tags: [operator]
      operationId: giveVerdict
      summary: Resume or stop a frozen sandbox
      description: Repeating it changes nothing, and the other verdict is a 409. Once it has taken effect it is a 404.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [verdict]
              properties:
                verdict: {enum: [resume, stop]}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200": {description: Stored., content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/grants:
    get:
      tags: [operator]
      operationId: listGrants
      summary: List the decisions in force, with grants before denials and the newest first
      parameters: [$ref: "#/components/parameters/sandbox", $ref: "#/components/parameters/limit"]
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/history:
    get:
      tags: [operator]
      operationId: listHistory
      summary: List the decided requests, newest first; 100 without `limit`
      parameters: [$ref: "#/components/parameters/sandbox", $ref: "#/components/parameters/limit"]
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/activity:
    get:
      tags: [operator]
      operationId: surveyActivity
      summary: Count the connections in the audit logs of the gateway's state folder
      description: The parameters are the filters of `postern audit`. Logs that take over 25 s to read are a 503.
      parameters:
        - {name: sandbox, in: query, schema: {type: string}}
        - {name: host, in: query, schema: {type: string}}
        - {name: reason, in: query, schema: {type: string}}
        - {name: denied, in: query, schema: {type: boolean}}
        - {name: since, in: query, schema: {type: string, default: 24h}}
        - {name: until, in: query, schema: {type: string, default: 0s}}
      responses:
        "200":
          description: The period in 48 equal buckets.
          content:
            application/json:
              schema:
                type: object
                required: [since, until, bucket_ms, buckets, top_denied, recent, lost, pruned, unread]
                properties:
                  since: {type: string, format: date-time}
                  until: {type: string, format: date-time}
                  bucket_ms: {$ref: "#/components/schemas/Count"}
                  buckets:
                    type: array
                    items:
                      type: object
                      properties:
                        allowed: {description: Without `would_deny`., type: integer}
                        would_deny: {$ref: "#/components/schemas/Count"}
                        denied: {$ref: "#/components/schemas/Count"}
                  top_denied:
                    type: array
                    items:
                      type: object
                      properties:
                        host: {type: string}
                        count: {$ref: "#/components/schemas/Count"}
                        reason: {description: "A reason, `would_deny`, or `several`.", type: string}
                  recent: {description: "The last 50 audit records, newest first.", type: array, items: {type: object}}
                  lost: {description: What `gap` records count., type: integer}
                  pruned: {description: Parts of logs that the size cap removed., type: integer}
                  unread: {description: Lines and files that could not be read., type: integer}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: The token in the gateway's state folder.}
    sidecar: {type: http, scheme: bearer, description: The token with which one sandbox was enrolled.}

  parameters:
    after: {name: after, in: query, schema: {type: integer, minimum: 0, default: 0}}
    wait:
      name: wait
      in: query
      description: How many seconds the call may be held if there is nothing new. More than 25 counts as 25.
      schema: {type: integer, minimum: 0, default: 0}
    sandbox: {name: sandbox, in: query, description: A name or an instance., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 2000}}
    id:
      name: id
      in: path
      required: true
      description: A request's id, or a start of it that no other has.
      schema: {type: string, pattern: "^[0-9a-f]{4,32}$"}

  responses:
    Instance:
      description: Done.
      content:
        application/json:
          schema:
            type: object
            required: [instance]
            properties:
              instance: {$ref: "#/components/schemas/Id"}
              name: {$ref: "#/components/schemas/Name"}
    Request:
      description: The request as it now stands.
      content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
    Listing:
      description: At most 2,000 requests.
      content:
        application/json:
          schema:
            type: object
            required: [requests, more]
            properties:
              requests: {type: array, items: {$ref: "#/components/schemas/Request"}}
              more: {description: The limit has cut the list short., type: boolean}
    Error:
      description: |
        400 `bad_request`; 401 `bad_token`; 403 `wrong_token` (the other kind is needed), `bad_host`, `cross_site`;
        404 `no_route`, `not_found`; 409 `conflict`, `ambiguous`; 413 `too_large`; 429 `too_many_calls` (8 are held
        with this sidecar token already); 503 `storage`, `overloaded`.
      content:
        application/json:
          schema:
            type: object
            required: [error, message]
            properties:
              error:
                enum: [bad_request, bad_token, wrong_token, bad_host, cross_site, no_route, not_found, conflict,
                       ambiguous, too_large, too_many_calls, storage, overloaded]
              message: {description: For people., type: string}

  schemas:
    Trail:
      description: The last violations, oldest first. `what` holds the sandbox's own text.
      type: array
      maxItems: 20
      items:
        type: object
        required: [time, reason, what]
        properties: {time: {type: string}, reason: {type: string}, what: {type: string}}
    Verdict:
      description: What a person wants done with a frozen sandbox. One for another `freeze_id` is ignored.
      type: object
      required: [freeze_id, verdict, decided_by]
      properties:
        freeze_id: {$ref: "#/components/schemas/Id"}
        verdict: {enum: [resume, stop]}
        decided_by: {type: string}
    Id: {description: 128 random bits., type: string, pattern: "^[0-9a-f]{32}$"}
    Name: {type: string, pattern: "^[A-Za-z0-9._-]{1,128}$"}
    Host: {description: "Lower case, ASCII, no trailing dot. A sandbox chose it.", type: string, maxLength: 253}
    Port: {type: integer, minimum: 1, maximum: 65535}
    Count: {type: integer, minimum: 0}
    Ttl: {description: The seconds of a temporary grant., type: integer, minimum: 30, maximum: 3600}
    Signature: {description: "Who decides, by their own word.", type: string, pattern: "^[ -~]{1,64}$"}
    Request:
      type: object
      required: [request_id, sandbox, instance, connected, host, port, domain, punycode, unicode_host, resembles,
                 attempts, waiting, created_at, age_seconds, temporary_grant_ttl, status, decision, decided_by,
                 decided_at, revoked_by, revoked_at, seconds_left]
      properties:
        request_id: {$ref: "#/components/schemas/Id"}
        sandbox: {$ref: "#/components/schemas/Name"}
        instance: {$ref: "#/components/schemas/Id"}
        connected: {description: Its sidecar has called in the last few seconds., type: boolean}
        host: {$ref: "#/components/schemas/Host"}
        port: {$ref: "#/components/schemas/Port"}
        domain: {description: The end of the host that someone has registered., type: string}
        punycode: {type: boolean}
        unicode_host: {description: How a valid punycode name displays., type: [string, "null"]}
        resembles: {description: An allow rule for which it could be mistaken., type: [string, "null"]}
        attempts: {$ref: "#/components/schemas/Count"}
        waiting: {description: Connections that are held for the decision., type: integer, minimum: 0}
        created_at: {type: string, format: date-time}
        age_seconds: {$ref: "#/components/schemas/Count"}
        temporary_grant_ttl: {$ref: "#/components/schemas/Ttl"}
        status: {enum: [pending, active, expired, revoked, ended]}
        decision: {enum: [deny, allow_temporary, allow_sandbox, null]}
        decided_by: {type: [string, "null"]}
        decided_at: {type: [string, "null"], format: date-time}
        revoked_by: {type: [string, "null"]}
        revoked_at: {type: [string, "null"], format: date-time}
        seconds_left: {description: Of an active temporary grant., type: [integer, "null"]}
