# Dynamo's mock worker. It loads only a tokenizer, and answers at a simulated engine's pace.

include: parts/vllm-metrics

processes:
  server:
    command: [python3, -m, dynamo.mocker]
    flags:
      --model-path: ${model-path}
      --model-name: ${model}
      --disaggregation-mode: ${if(disagg, role, '')}
      --no-enable-prefix-caching: ${not agentic}
