openapi: 3.1.0
info:
  title: Postern gateway
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    The gateway collects approval requests from sandboxes, and stores a person's decisions about them. For example, a
    sidecar (a sandbox's proxy) reports a request with `PUT /v1/sidecar/requests`. The operator allows it with
    `POST /v1/requests/{id}/decision`, and the sidecar receives that decision from `GET /v1/sidecar/decisions`.
    glossary.md explains the terms.

    Sidecars call the gateway. The gateway never calls a sidecar. You can replace Postern's gateway with your own:

    - `postern-proxy --gateway` needs only the `sidecar` operations.
    - `postern run`, `up` and `token` also need the `launcher` operations.
    - `postern approvals`, `approve`, `deny`, `grants` and `revoke` also need the `operator` operations.

    The `summary` operations are optional: a 404 turns them off.

    A person's token is the operator's, which may do everything, or a user's. teams.md has the roles. `x-roles` lists
    those that may call an operation, and `x-roles-for-all` those that are not held to their own sandboxes.

    Later versions may add fields, so ignore those that you do not know. An HTTP request can have at most 16 KiB of
    request line and headers, and 512 KiB of body. Each connection carries one HTTP request. The body of every failure
    is an `Error`.
servers: [{url: "http://127.0.0.1:7070"}]
security: [{operator: []}]

paths:
  /v1/sidecar/requests:
    put:
      tags: [sidecar]
      operationId: reportRequests
      summary: Report all of the sandbox's pending requests
      description: |
        The sidecar always sends the complete list, so sending it twice changes nothing. An ID keeps the host and port
        that it had in its first report. A request that is no longer in the list can still be decided.

        Requests for a whole host are in `requests`. Those for one method and path are in `http_requests`, so a gateway
        that does not know them cannot take them for the first kind. The two lists have at most 256 items together.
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
                  description: The first 1,000 allow rules. The gateway uses them to warn about similar names.
                  type: array
                  maxItems: 1000
                  items: {type: string}
                withdraw_others:
                  description: If true, drop the pending requests that are not listed. It is set after a policy reload.
                  type: boolean
                frozen:
                  description: This object is present in every report while the sandbox is frozen.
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
                http_requests:
                  type: array
                  items:
                    type: object
                    required: [request_id, host, port, method, path, attempts, waiting]
                    properties:
                      request_id: {$ref: "#/components/schemas/Id"}
                      host: {$ref: "#/components/schemas/Host"}
                      port: {$ref: "#/components/schemas/Port"}
                      method: {$ref: "#/components/schemas/Method"}
                      path: {$ref: "#/components/schemas/Path"}
                      attempts: {$ref: "#/components/schemas/Count"}
                      waiting: {$ref: "#/components/schemas/Count"}
      responses:
        "200": {description: The report was stored., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sidecar/decisions:
    get:
      tags: [sidecar]
      operationId: awaitDecisions
      summary: Fetch the sandbox's decisions since a revision
      description: |
        A sidecar starts with `after=0`, and so receives all decisions that are in force. It then passes the `revision`
        of each answer as the next `after`. If one decision is malformed, the sidecar ignores the whole answer. If the
        answer is a 401, the sidecar drops all decisions that it has.
      security: [{sidecar: []}]
      parameters: [$ref: "#/components/parameters/after", $ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: The decisions, oldest first. The list is empty if the `wait` time passed without a decision.
          content:
            application/json:
              schema:
                type: object
                required: [revision, decisions]
                properties:
                  revision: {$ref: "#/components/schemas/Count"}
                  verdict: {$ref: "#/components/schemas/Verdict"}
                  stopped_by: {description: Present once a person has stopped the sandbox., type: string}
                  decisions:
                    type: array
                    items:
                      type: object
                      required: [request_id, host, port, decision]
                      properties:
                        request_id: {$ref: "#/components/schemas/Id"}
                        host: {$ref: "#/components/schemas/Host"}
                        port: {$ref: "#/components/schemas/Port"}
                        method: {type: "null"}
                        path: {type: "null"}
                        decision: {enum: [deny, allow_temporary, allow_sandbox, revoke]}
                        seconds_left:
                          description: |
                            Required with `allow_temporary`. It is counted from now, so the clocks of the gateway and
                            the sidecar do not need to agree.
                            The sidecar never grants more time than its own `temporary_grant_ttl`.
                          type: [integer, "null"]
                          minimum: 0
                        decided_by: {description: "Who decided, for the audit log.", type: string}
                  http_decisions:
                    description: |
                      The decisions about `http_requests`. Send this list even when it is empty: without it, the sidecar
                      warns that the gateway is too old for them.
                    type: array
                    items:
                      type: object
                      required: [request_id, host, port, method, path, decision]
                      properties:
                        request_id: {$ref: "#/components/schemas/Id"}
                        host: {$ref: "#/components/schemas/Host"}
                        port: {$ref: "#/components/schemas/Port"}
                        method: {$ref: "#/components/schemas/Method"}
                        path: {$ref: "#/components/schemas/Path"}
                        decision: {enum: [deny, allow_once, allow_temporary, allow_sandbox, revoke]}
                        seconds_left: {type: [integer, "null"], minimum: 0}
                        decided_by: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/sidecar/pod:
    put:
      tags: [sidecar]
      operationId: enrolPod
      summary: Enrol the Kubernetes pod that a projected token is bound to
      description: |
        Needs `--kubernetes`. The gateway checks `pod_token` with a TokenReview, which also gives it the pod's namespace,
        name and UID. `token` then is the sidecar's token. A pod may enrol again, and keeps its grants. It ends a few
        seconds after its sidecar's last call.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [token, pod_token]
              properties:
                token: {description: "Random, and chosen by the sidecar.", type: string, minLength: 32}
                pod_token: {description: "For the audience `postern.org/gateway`.", type: string}
      responses:
        "200":
          description: The pod is enrolled
          content:
            application/json:
              schema:
                type: object
                required: [instance, name]
                properties:
                  instance: {description: "The pod's UID, without hyphens.", type: string}
                  name: {description: "`NAMESPACE.POD`", type: string}
        default: {$ref: "#/components/responses/Error"}

  /v1/sidecar/summary:
    put:
      tags: [summary]
      operationId: reportSummary
      summary: Report what the sandbox is, its traffic, and a digest of its latest records
      description: |
        Each part is optional, and is sent when it has changed. The gateway takes a summary every 2 s, after a burst of
        ten. It cannot check what a summary says, but the sandbox and its owner come from the token.
      security: [{sidecar: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                facts: {$ref: "#/components/schemas/Facts"}
                traffic: {$ref: "#/components/schemas/Traffic"}
                batch_id: {description: "Needed with `records`. A repeat of the last one is not stored again.", type: string}
                records:
                  description: |
                    Audit records with `time`, `event`, and some of `decision`, `reason`, `would_deny`, `lost`, `host`,
                    `port`, `grant`, `method`, `rule`, `target`, `program`, `operation` and `path`. One with `times`
                    stands for that many.
                  type: array
                  maxItems: 256
                  items: {type: object}
      responses:
        "200": {description: The summary was stored., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/base-policy:
    get:
      tags: [summary]
      operationId: fetchBasePolicy
      x-roles: [launcher, owner, viewer, approver, admin]
      summary: Fetch the base policy, before a sandbox starts or is reloaded
      description: A client whose token starts with `team-` starts nothing without this answer.
      security: [{operator: []}, {sidecar: []}]
      responses:
        "200":
          description: The gateway's base policy.
          content:
            application/json:
              schema:
                type: object
                required: [text]
                properties:
                  text: {description: "Its file, or null if there is none.", type: [string, "null"]}
                  user: {description: Whose token it is., type: [string, "null"]}
        default: {$ref: "#/components/responses/Error"}

  /v1/gateway:
    get:
      tags: [launcher]
      operationId: describeGateway
      x-roles: [launcher, owner, viewer, approver, admin]
      summary: Check a person's token
      responses:
        "200":
          description: The token is valid.
          content:
            application/json:
              schema:
                type: object
                required: [version]
                properties:
                  version: {type: string}
                  user: {type: string}
                  roles: {$ref: "#/components/schemas/Roles"}
                  team: {description: True if the gateway has users or a sign-in proxy., type: boolean}
                  has_base_policy: {type: boolean}
                  base_digest: {description: The SHA-256 of the base policy's file., type: [string, "null"]}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{instance}:
    parameters:
      - {name: instance, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    put:
      tags: [launcher]
      operationId: enrolSandbox
      x-roles: [launcher, owner, admin]
      x-roles-for-all: [admin]
      summary: Register a sandbox, with the token that its sidecar will send
      description: Repeating the call changes nothing. A different token or name for a known instance gets a 409.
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
                  description: True if the sandbox uses the gateway's own state folder. The gateway can then see when it dies.
                  type: boolean
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      tags: [launcher]
      operationId: endSandbox
      x-roles: [launcher, owner, admin]
      x-roles-for-all: [admin]
      summary: Mark a sandbox as ended, which also ends its token, requests and grants
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{instance}/stop:
    parameters:
      - {name: instance, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    post:
      tags: [operator]
      operationId: stopSandbox
      x-roles: [launcher, owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Stop a sandbox
      description: A launcher ends it. A sidecar that runs alone cuts its connections and lets nothing more through.
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {by: {$ref: "#/components/schemas/Signature"}}}
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    get:
      tags: [operator]
      operationId: listSandboxes
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: List the sandboxes that have not ended
      parameters:
        - {name: details, in: query, description: "Adds `facts` and `traffic`, for at most 500.", schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0}}
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/search"
      responses:
        "200":
          description: The sandboxes, sorted by name. The launcher registers a sandbox with its first request, or after a second.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  more: {type: boolean}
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
                        owner: {type: string}
                        enrolled_at: {type: [string, "null"], format: date-time}
                        stopped_by: {type: [string, "null"]}
                        frozen: {type: boolean}
                        facts: {$ref: "#/components/schemas/Facts"}
                        traffic: {$ref: "#/components/schemas/Traffic"}
        default: {$ref: "#/components/responses/Error"}

  /v1/changes:
    get:
      tags: [operator]
      operationId: awaitChange
      x-roles: [launcher, owner, viewer, approver, admin]
      summary: Wait until any list may have changed
      parameters: [$ref: "#/components/parameters/after", $ref: "#/components/parameters/wait"]
      responses:
        "200":
          description: If the revision differs from `after`, something has changed. A grant's expiry is not a change.
          content:
            application/json:
              schema: {type: object, required: [revision], properties: {revision: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests:
    get:
      tags: [operator]
      operationId: listRequests
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: List the pending requests of connected sidecars
      description: |
        The list has the oldest request of every sandbox first, then the second oldest of every sandbox, and so on.
        So one sandbox with many requests cannot push the others out of the list.
      parameters:
        - $ref: "#/components/parameters/sandbox"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/search"
        - {name: counts, in: query, description: Adds `undecided`., schema: {type: boolean}}
        - {name: per_sandbox, in: query, schema: {type: integer, minimum: 0, maximum: 2000}}
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}:
    get:
      tags: [operator]
      operationId: describeRequest
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: Show one request, decided or not
      parameters: [$ref: "#/components/parameters/id"]
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}/decision:
    post:
      tags: [operator]
      operationId: decide
      x-roles: [owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Decide a request
      description: |
        The gateway answers when the decision is on disk. Repeating the same decision changes nothing, and does not
        renew a grant. A different decision gets a 409, and so does any decision after a revocation. `allow_once` is only
        for a request that has a method and a path.
      parameters: [$ref: "#/components/parameters/id"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [decision]
              properties:
                decision: {enum: [deny, allow_once, allow_temporary, allow_sandbox]}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}/revocation:
    post:
      tags: [operator]
      operationId: revokeOne
      x-roles: [owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Revoke this one grant or denial
      description: The connections that it allowed are closed. Repeating the call changes nothing.
      parameters: [$ref: "#/components/parameters/id"]
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {by: {$ref: "#/components/schemas/Signature"}}}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/requests/{id}/undo:
    post:
      tags: [operator]
      operationId: undo
      x-roles: [owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Undo a denial or a revocation
      description: |
        The answer is a request with a new ID: the card again after a denial, and the decision again after a
        revocation. A temporary grant keeps its old end. Repeating the call changes nothing.
      parameters: [$ref: "#/components/parameters/id"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [of]
              properties:
                of: {enum: [denial, revocation]}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Error"}

  /v1/revocations:
    post:
      tags: [operator]
      operationId: revoke
      x-roles: [owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Revoke a sandbox's grants and denials for a host
      description: |
        The connections that a revoked grant allowed are closed, even if the grant has expired. If there is nothing to
        revoke, the answer is a 404. With `method` and `path`, only the decisions about those are revoked. If the
        name fits several sandboxes that have such a decision, the answer is a 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sandbox, host]
              properties:
                sandbox: {description: A sandbox's name or instance., type: string}
                host: {type: string}
                port: {$ref: "#/components/schemas/Port"}
                method: {type: [string, "null"]}
                path: {type: [string, "null"]}
                by: {$ref: "#/components/schemas/Signature"}
      responses:
        "200":
          description: The decisions that were revoked.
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
                        connected:
                          description: If false, the old decision stays in force until the sidecar calls again.
                          type: boolean
                        request_id: {$ref: "#/components/schemas/Id"}
                        instance: {$ref: "#/components/schemas/Id"}
                        host: {$ref: "#/components/schemas/Host"}
                        port: {$ref: "#/components/schemas/Port"}
                        method: {type: [string, "null"]}
                        path: {type: [string, "null"]}
                        decision: {enum: [deny, allow_once, allow_temporary, allow_sandbox]}
        default: {$ref: "#/components/responses/Error"}

  /v1/freezes:
    get:
      tags: [operator]
      operationId: listFreezes
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: List the frozen sandboxes whose supervisors are connected
      responses:
        "200":
          description: The freezes, oldest first.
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
                        owner: {type: string}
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
      x-roles: [owner, approver, admin]
      x-roles-for-all: [approver, admin]
      summary: Resume or stop a frozen sandbox
      description: |
        Repeating the same verdict changes nothing. The opposite verdict gets a 409. After the verdict has taken
        effect, the answer is a 404.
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
        "200":
          description: The verdict was stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/grants:
    get:
      tags: [operator]
      operationId: listGrants
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: List the decisions in force, with grants before denials and the newest first
      parameters:
        - $ref: "#/components/parameters/sandbox"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/search"
        - name: in_use
          in: query
          description: Adds the grants that have run out while their connections are still open.
          schema: {type: boolean}
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/history:
    get:
      tags: [operator]
      operationId: listHistory
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: List the decided requests, newest first (100 of them, unless `limit` is given)
      parameters:
        - $ref: "#/components/parameters/sandbox"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/search"
      responses:
        "200": {$ref: "#/components/responses/Listing"}
        default: {$ref: "#/components/responses/Error"}

  /v1/activity:
    get:
      tags: [operator]
      operationId: surveyActivity
      x-roles: [launcher, owner, viewer, approver, admin]
      x-roles-for-all: [viewer, approver, admin]
      summary: Count the connections in the audit logs on the gateway's machine, and in the summaries
      description: |
        The first six parameters are the filters of `postern audit`. The gateway keeps an index of the logs. If bringing
        that up to date takes more than 25 s, the answer is a 503.
      parameters:
        - {name: sandbox, in: query, schema: {type: string}}
        - {name: host, in: query, schema: {type: string}}
        - {name: reason, in: query, schema: {type: string}}
        - {name: denied, in: query, schema: {type: boolean}}
        - {name: since, in: query, schema: {type: string, default: 24h}}
        - {name: until, in: query, schema: {type: string, default: 0s}}
        - {name: search, in: query, description: "A part of HOST:PORT.", schema: {type: string}}
        - {name: hosts, in: query, schema: {type: integer, maximum: 1000, default: 10}}
        - {name: records, in: query, schema: {type: integer, maximum: 1000, default: 50}}
        - {name: partial, in: query, description: "Index for only 0.1 s, and see `bytes_left`.", schema: {type: boolean}}
      responses:
        "200":
          description: The counts for the period, which is divided into 48 equal buckets.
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
                        allowed: {description: Allowed connections that are not marked `would_deny`., type: integer}
                        would_deny: {$ref: "#/components/schemas/Count"}
                        denied: {description: Connections that were refused., type: integer}
                        cut: {description: Allowed connections that the policy then ended., type: integer}
                        requests_refused: {description: Single requests that were refused., type: integer}
                  totals:
                    description: As in `postern audit --summary`. So here `allowed` includes `would_deny`.
                    type: object
                    properties:
                      allowed: {$ref: "#/components/schemas/Count"}
                      would_deny: {$ref: "#/components/schemas/Count"}
                      denied: {$ref: "#/components/schemas/Count"}
                      cut: {$ref: "#/components/schemas/Count"}
                      requests: {$ref: "#/components/schemas/Count"}
                      requests_refused: {$ref: "#/components/schemas/Count"}
                      other_refusals: {description: Of commands and file calls., type: integer}
                  top_denied:
                    type: array
                    items:
                      type: object
                      properties:
                        host: {type: string}
                        count: {$ref: "#/components/schemas/Count"}
                        reason: {description: "A refusal reason, `would_deny`, or `several`.", type: string}
                  denied_hosts: {description: How many hosts were ranked for `top_denied`., type: integer}
                  unranked: {description: Refusals of further hosts. With any the ranking may be wrong., type: integer}
                  unnamed: {description: "Records that summaries have counted under the host `(others)`.", type: integer}
                  records: {description: How many records match., type: integer}
                  bytes: {description: The size of the logs., type: integer}
                  bytes_left: {description: How much of that is not counted yet., type: integer}
                  recent: {description: "The last audit records, newest first.", type: array, items: {type: object}}
                  lost: {description: The number of dropped records that `gap` records report., type: integer}
                  pruned: {description: The number of log files that were removed because of the size limit., type: integer}
                  unread: {description: The number of lines and files that could not be read., type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v1/users:
    get:
      tags: [admin]
      operationId: listUsers
      x-roles: [admin]
      summary: List the users, without the operator
      responses:
        "200":
          description: The users, sorted by name.
          content:
            application/json:
              schema: {type: object, required: [users], properties: {users: {type: array, items: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/users/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9._@+-]{1,64}$"}}
    put:
      tags: [admin]
      operationId: addUser
      x-roles: [admin]
      summary: Add a user, with a token that the caller has made; or, without one, replace a user's roles
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [roles]
              properties:
                token: {type: string, pattern: "^team-[A-Za-z0-9._~+/=-]{27,507}$"}
                roles: {$ref: "#/components/schemas/Roles"}
      responses:
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      tags: [admin]
      operationId: removeUser
      x-roles: [admin]
      summary: Remove a user, and end the tokens, requests and grants of their sandboxes
      responses:
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      tags: [monitoring]
      operationId: readMetrics
      x-roles: [viewer, approver, admin]
      summary: Counts for Prometheus
      responses:
        "200": {description: The counts. They name no sandbox and no host., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      tags: [monitoring]
      operationId: checkHealth
      summary: Whether the gateway can store decisions and read its base policy
      security: []
      responses:
        "200": {description: It can., content: {text/plain: {}}}
        "503": {description: It cannot., content: {text/plain: {}}}

components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: "The operator's token, from the gateway's state folder, or a user's."}
    sidecar: {type: http, scheme: bearer, description: The token with which one sandbox was registered.}

  parameters:
    after: {name: after, in: query, schema: {type: integer, minimum: 0, default: 0}}
    wait:
      name: wait
      in: query
      description: How many seconds the gateway may wait for something new before it answers. More than 25 counts as 25.
      schema: {type: integer, minimum: 0, default: 0}
    sandbox: {name: sandbox, in: query, description: A sandbox's name or instance., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 2000}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
    search: {name: search, in: query, description: "A part of a sandbox's, host's or person's name.", schema: {type: string}}
    id:
      name: id
      in: path
      required: true
      description: A request's ID, or a prefix of the ID that matches only one request.
      schema: {type: string, pattern: "^[0-9a-f]{4,32}$"}

  responses:
    Instance:
      description: The call succeeded.
      content:
        application/json:
          schema:
            type: object
            required: [instance]
            properties:
              instance: {$ref: "#/components/schemas/Id"}
              name: {$ref: "#/components/schemas/Name"}
    Request:
      description: The request in its current state.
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
              more: {description: True if the limit left out some requests., type: boolean}
              undecided: {description: "How many requests wait, by instance.", type: object}
    Error:
      description: |
        The call failed. Each status has these values of `error`:

        - 400: `bad_request`
        - 401: `bad_token`
        - 403: `wrong_token` (the call needs the other kind of token), `forbidden` (no role permits it), `base_policy`,
          `bad_host`, `cross_site`
        - 404: `no_route`, `not_found`
        - 409: `conflict`, `ambiguous`
        - 413: `too_large`
        - 429: `too_many_calls` (8 calls with this sidecar token are already waiting, or summaries come too fast)
        - 503: `storage`, `overloaded`, `base_policy` (it cannot be read)
      content:
        application/json:
          schema:
            type: object
            required: [error, message]
            properties:
              error:
                enum: [bad_request, bad_token, wrong_token, bad_host, cross_site, no_route, not_found, conflict,
                       ambiguous, too_large, too_many_calls, storage, overloaded, forbidden, base_policy]
              message: {description: An explanation for people to read., type: string}

  schemas:
    Roles: {type: array, items: {enum: [launcher, owner, viewer, approver, admin]}}
    User:
      type: object
      required: [name]
      properties:
        name: {type: string}
        roles: {$ref: "#/components/schemas/Roles"}
        created_at: {type: string, format: date-time}
    Facts:
      description: What a sidecar says of its sandbox. It is untrusted, and each text has at most 600 bytes.
      type: [object, "null"]
      properties:
        machine: {type: [string, "null"]}
        launched_by: {description: The account on that machine., type: [string, "null"]}
        image: {type: [string, "null"]}
        labels: {type: array, maxItems: 32, items: {type: string}}
        policy: {description: Lines for people to read., type: array, maxItems: 32, items: {type: string}}
        base_digest: {description: Of the gateway's base policy that it runs under., type: [string, "null"]}
        stops: {description: "What Stop ends: `sandbox`, or only its `network`.", type: [string, "null"]}
    Traffic:
      type: [object, "null"]
      required: [connections, bytes_up, bytes_down]
      properties:
        connections: {description: How many are open., type: integer, minimum: 0}
        bytes_up: {$ref: "#/components/schemas/Count"}
        bytes_down: {$ref: "#/components/schemas/Count"}
        open:
          type: array
          maxItems: 32
          items:
            type: object
            properties:
              host: {type: string}
              port: {$ref: "#/components/schemas/Count"}
              connections: {$ref: "#/components/schemas/Count"}
              request_id: {description: Of the grant that allowed them., type: [string, "null"]}
    Trail:
      description: The last violations, oldest first. `what` is untrusted text from the sandbox.
      type: array
      maxItems: 20
      items:
        type: object
        required: [time, reason, what]
        properties: {time: {type: string}, reason: {type: string}, what: {type: string}}
    Verdict:
      description: A person's decision about a frozen sandbox. It is ignored if `freeze_id` is not the current freeze.
      type: object
      required: [freeze_id, verdict, decided_by]
      properties:
        freeze_id: {$ref: "#/components/schemas/Id"}
        verdict: {enum: [resume, stop]}
        decided_by: {type: string}
    Id: {description: 128 random bits., type: string, pattern: "^[0-9a-f]{32}$"}
    Name: {type: string, pattern: "^[A-Za-z0-9._-]{1,128}$"}
    Host:
      description: A host name in lower-case ASCII, without a trailing dot. It is untrusted, because a sandbox chose it.
      type: string
      maxLength: 253
    Method: {description: An HTTP method. It is untrusted., type: string, maxLength: 23}
    Path: {description: "A path in printable ASCII, without its query. It is untrusted.", type: string, maxLength: 512}
    Port: {type: integer, minimum: 1, maximum: 65535}
    Count: {type: integer, minimum: 0}
    Ttl: {description: How many seconds a temporary grant lasts., type: integer, minimum: 30, maximum: 3600}
    Signature:
      description: |
        Who decides. It counts only with the operator's token, and on a team's gateway it is stored as
        `operator, as NAME`. A user's name comes from the token.
      type: string
      pattern: "^[ -~]{1,64}$"
    Request:
      type: object
      required: [request_id, sandbox, instance, connected, host, port, domain, punycode, unicode_host, resembles,
                 attempts, waiting, created_at, age_seconds, temporary_grant_ttl, status, decision, decided_by,
                 decided_at, revoked_by, revoked_at, seconds_left]
      properties:
        request_id: {$ref: "#/components/schemas/Id"}
        sandbox: {$ref: "#/components/schemas/Name"}
        instance: {$ref: "#/components/schemas/Id"}
        owner: {description: The user who registered the sandbox., type: string}
        connected: {description: True if the sandbox's sidecar has called in the last few seconds., type: boolean}
        host: {$ref: "#/components/schemas/Host"}
        port: {$ref: "#/components/schemas/Port"}
        method: {description: Null if the request is for a whole host., type: [string, "null"]}
        path: {description: Null if the request is for a whole host., type: [string, "null"]}
        domain: {description: The registrable domain of the host., type: string}
        punycode: {type: boolean}
        unicode_host: {description: The Unicode form of a valid punycode name., type: [string, "null"]}
        resembles: {description: An allow rule or a granted name that the host could be mistaken for., type: [string, "null"]}
        attempts: {$ref: "#/components/schemas/Count"}
        waiting: {description: How many connections are waiting for the decision., type: integer, minimum: 0}
        created_at: {type: string, format: date-time}
        age_seconds: {$ref: "#/components/schemas/Count"}
        temporary_grant_ttl: {$ref: "#/components/schemas/Ttl"}
        status:
          description: After `allow_once` it is `once`. Only the sidecar knows whether that one request has been sent.
          enum: [pending, active, once, expired, revoked, ended]
        decision: {enum: [deny, allow_once, allow_temporary, allow_sandbox, null]}
        decided_by: {type: [string, "null"]}
        decided_at: {type: [string, "null"], format: date-time}
        revoked_by: {type: [string, "null"]}
        revoked_at: {type: [string, "null"], format: date-time}
        seconds_left: {description: The remaining time of an active temporary grant., type: [integer, "null"]}
        expires_at: {type: [string, "null"], format: date-time}
        open_connections: {description: Those that this grant has allowed., type: integer, minimum: 0}
