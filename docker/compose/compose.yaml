# A sandbox without Postern's launcher. Make the images first: postern image && postern image --gateway
#
#     workload ══ seal ── inner ── sidecar ── outer ── the internet, and the gateway
#
# COPY, from 1 to 9, chooses the subnet and the gateway's port. For a second one: COPY=2 docker compose -p second up

x-confined: &confined
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-ours: &ours
  <<: *confined
  image: postern-sidecar
  pull_policy: never
  read_only: true
  mem_limit: 256m
  pids_limit: 128

services:
  # Yours to change. Keep its entrypoint, network_mode and volumes_from.
  workload:
    <<: *confined
    image: ${WORKLOAD_IMAGE:-python:3.12}
    command: [sleep, infinity]
    entrypoint: [/.postern/postern-init, enter]   # waits for the seal's proof, and loads the seccomp filter
    healthcheck:                                  # an image's own would run outside that filter
      {test: [CMD, /.postern/postern-init, sealed], interval: 5s}
    logging: {driver: local}
    network_mode: service:seal
    volumes_from: ["seal:ro"]
    user: "1000:1000"
    working_dir: /home/sandbox
    tmpfs: ["/home/sandbox:exec,nosuid,nodev,uid=1000,gid=1000"]
    mem_limit: 2g
    memswap_limit: 2g
    cpus: 1
    pids_limit: 512
    depends_on:
      seal: {condition: service_healthy}
    environment:
      HOME: /home/sandbox
      http_proxy: &proxy http://10.213.24${COPY:-1}.250:3128
      https_proxy: *proxy
      all_proxy: *proxy
      HTTP_PROXY: *proxy
      HTTPS_PROXY: *proxy
      ALL_PROXY: *proxy
      YARN_HTTP_PROXY: *proxy
      YARN_HTTPS_PROXY: *proxy
      grpc_proxy: *proxy
      no_proxy: &local localhost,127.0.0.1,::1
      NO_PROXY: *local
      PROXY_EXCLUDE: *local
      PROXY_SERVER: 10.213.24${COPY:-1}.250:3128
      NODE_USE_ENV_PROXY: "1"
      JAVA_TOOL_OPTIONS: >-
        -Dhttp.proxyHost=10.213.24${COPY:-1}.250 -Dhttp.proxyPort=3128
        -Dhttps.proxyHost=10.213.24${COPY:-1}.250 -Dhttps.proxyPort=3128
        -Dhttp.nonProxyHosts=localhost|127.0.0.1|[::1]
      ftp_proxy: ""   # or Docker fills these in from its config file, passwords and all
      FTP_PROXY: ""

  # Drops all but TCP to the sidecar, and turns the clients that ignore the proxy to it. Then it gives up its
  # privileges, proves the seal, and holds the namespace.
  seal:
    <<: *ours
    entrypoint: [/.postern/postern-init, seal, "10.213.24${COPY:-1}.250", --inside]
    read_only: false   # it writes resolv.conf, which the workload shares
    healthcheck: {test: [CMD, /.postern/postern-init, sealed], interval: 2s, start_period: 60s}
    user: "0:0"
    cap_add: [NET_ADMIN, SETUID, SETGID, SETPCAP]
    dns: 127.0.0.1
    volumes: [/.postern]
    networks:
      inner: {ipv4_address: "10.213.24${COPY:-1}.251"}

  sidecar:
    <<: *ours
    command:
      - --config=/policy/postern.yaml
      - --listen=10.213.24${COPY:-1}.250:3128
      - --sandbox-id=workload
      - --await-probe
      - --inside
      - --refuse-from=/shared/host-addresses
      - --gateway=http://gateway:707${COPY:-1}
      - --token-file=/shared/token
    healthcheck: {interval: 2s}
    cpus: 1
    sysctls: {net.ipv4.ip_forward: 0}
    volumes: ["./policy:/policy:ro", "shared:/shared:ro"]   # a folder, since editors replace files
    volumes_from: ["seal:ro"]  # for the socket by which it gets its listeners in the sandbox
    logging: {driver: local}   # the audit log, which a flood must not grow without bound
    networks:
      outer: {}
      inner: {ipv4_address: "10.213.24${COPY:-1}.250"}
    depends_on:
      survey: {condition: service_completed_successfully}
      enrol: {condition: service_completed_successfully}

  gateway:
    <<: *ours
    image: postern-gateway
    command: [gateway, "--listen=0.0.0.0:707${COPY:-1}", --host=gateway]
    healthcheck: {interval: 2s}
    volumes: ["state:/state", "shared:/shared:ro"]   # which keeps the token in memory until `down`
    ports: ["127.0.0.1:707${COPY:-1}:707${COPY:-1}"]
    networks: [outer]

  # These two run once, for the sidecar: one lists the host's addresses, and one makes its token.
  survey:
    <<: *ours
    entrypoint: [/.postern/postern-init, addresses, /shared/host-addresses]
    healthcheck: {disable: true}
    network_mode: host
    volumes: ["shared:/shared"]
    depends_on: [gateway]

  enrol:
    <<: *ours
    image: postern-gateway
    command: [token, workload, --output=/shared/token, --keep]
    healthcheck: {disable: true}
    network_mode: none
    volumes: ["state:/state", "shared:/shared"]
    depends_on:
      gateway: {condition: service_healthy}

networks:
  outer: {}
  inner:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"   # the host gets no address on it
    ipam:
      config: [{subnet: "10.213.24${COPY:-1}.248/29"}]

volumes:
  state: {}
  shared:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=1m,mode=0700,uid=65532,gid=65532"}
