# The sidecar's image, for those who build with Docker. `postern image` makes the same in one step.
#
#     postern image --output sidecar.tar
#     docker build --tag postern-sidecar .
FROM scratch
ADD sidecar.tar /
LABEL org.postern.channel=1 org.postern.init=5
USER 65532:65532
ENV POSTERN_LISTEN=0.0.0.0:3128 POSTERN_METRICS=127.0.0.1:3129
HEALTHCHECK --interval=10s --timeout=5s CMD ["/postern-proxy", "--health"]
ENTRYPOINT ["/postern-proxy"]
