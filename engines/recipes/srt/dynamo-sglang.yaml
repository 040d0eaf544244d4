checked-against: srt-slurm v1.0.50
include: [parts/srt-dynamo, parts/srt-sglang]

processes:
  server:
    command: [python3, -m, dynamo.sglang]
    ports: [http]
    variables:
      http-port: ${server.http-port}
      names-bootstrap-port: ${not is-submission}
      dumps-config: true
    overrides:
      - when: srt-revision != 'a98738de'
        flags: {--request-plane: "${request-plane}"}
