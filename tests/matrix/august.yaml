one:
  image: img:1
  model: org/Modèle
  model-prefix: m
  precision: fp8
  framework: vllm
  runner: cluster:x
  multinode: false
  scenarios:
    fixed-seq-len:
      - { isl: 8192, osl: 1024, search-space: [{ tp: 4, ep: 4, conc-start: 8, conc-end: 96 }] }
    agentic-coding:
      - dram-utilization: 0.7
        search-space:
          - { tp: 2, conc-list: [2, 4], kv-offloading: dram, kv-offload-backend: { name: native } }
many:
  image: img:2
  model: org/M
  model-prefix: m
  precision: fp4
  framework: dynamo
  runner: y
  multinode: true
  disagg: true
  router: { name: r, version: '1.0' }
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
      - isl: 8192
        search-space:
        - conc-list: [8, 64]
          prefill: &prefill { num-worker: 2, tp: 4, ep: 1, dp-attn: false, additional-settings: [A=1] }
          decode: &decode { tp: 8, num-worker: 1, ep: 8, dp-attn: true }
        - { conc-list: [32, 16, 128], prefill: *prefill, decode: *decode }
        osl: 1024
