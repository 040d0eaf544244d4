# Dynamo as srt-slurm starts it.

include: [parts/srt, parts/dynamo, parts/srt-nginx]

inputs:
  installs-dynamo: false
  dynamo-release: ""
  dynamo-wheel: ""
  dynamo-commit: ""

processes:
  server:
    overrides:
      - &wheel-names
        when: dynamo-wheel != '' and srt-revision != 'sa-submission-q2-2026'
        environment:
          DYNAMO_WHEEL_NAME: ai_dynamo-${dynamo-wheel}-py3-none-any.whl
          DYNAMO_VERSION: ${dynamo-wheel}
      # NVIDIA's index has the builds between releases. A wheel leaves the image's other packages be.
      - &install-version
        when: installs-dynamo and dynamo-commit == ''
        setup:
          - [python3, -m, pip, install, --break-system-packages, --quiet,
             "${if(dynamo-wheel == '', [], ['--no-deps'])}", --extra-index-url, "https://pypi.nvidia.com",
             "ai-dynamo-runtime==${dynamo-release + dynamo-wheel}",
             "ai-dynamo==${dynamo-release + dynamo-wheel}"]
      # The site has built the commit once, where srt-slurm keeps such builds.
      - &install-commit
        when: installs-dynamo and dynamo-commit != ''
        setup:
          - [python3, -m, pip, install, --break-system-packages, --quiet, --force-reinstall, --no-deps,
             --no-index, --pre, --find-links, "${srt-configs}/dynamo-wheels/${dynamo-commit}", ai-dynamo-runtime]
          - [python3, -m, pip, install, --break-system-packages, --quiet,
             "${srt-configs}/dynamo-wheels/${dynamo-commit}/dynamo-src.tar.gz"]

  frontend:
    environment: {DYN_REQUEST_PLANE: "${request-plane}"}
    overrides:
      - when: srt-revision != 'sa-submission-q2-2026'
        environment: {DYN_SKIP_SGLANG_LOG_FORMATTING: 1}
      - when: setup-script != ''
        setup: [[bash, "${srt-configs}/${setup-script}"]]
      - *wheel-names
      - *install-version
      - *install-commit
