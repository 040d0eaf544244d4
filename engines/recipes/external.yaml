# Any OpenAI-compatible server that is running already, at the entry's `url`.

service:
  health-path: /v1/models
  needs-model-config: false
