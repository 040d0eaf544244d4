# Runs a launcher that was written for InferenceX, with the variables that its workflows set.
# Their secrets and SALLOC_EXCLUDE are a site's own, so they are inherited or come from its file.

checked-against: InferenceX at commit 843c6254f
passes-settings: true

processes:
  launcher:
    command: [bash, "${script}"]
    image: ""
    gpus: 0
    variables:
      exp-name: ${model-prefix}_${lengths}
      sizes: tp${tp}-pp${pp}-dcp${dcp-size}-pcp${pcp-size}-ep${ep}-dpa${dp-attn}
      mode: disagg-${disagg}_spec-${spec-decoding}
      concurrencies: ${conc}
      fingerprint: ""
      stem: ${exp-name}_${precision}_${framework}_${sizes}_${mode}_conc${concurrencies}_${runner-node}${fingerprint}
    environment:
      GITHUB_WORKSPACE: ${current-folder}
      EXP_NAME: ${exp-name}
      MODEL: ${model}
      MODEL_PREFIX: ${model-prefix}
      IMAGE: ${image}
      FRAMEWORK: ${framework}
      PRECISION: ${precision}
      ISL: ${isl}
      OSL: ${osl}
      MAX_MODEL_LEN: ${isl + osl + 256}
      SPEC_DECODING: ${spec-decoding}
      DISAGG: ${disagg}
      RUN_EVAL: ${eval-only or (eval and not multinode)}
      EVAL_ONLY: ${eval-only}
      EVAL_LIMIT: ""
      RESULT_FILENAME: ${stem}
      RANDOM_RANGE_RATIO: ${range-ratio}
      RUNNER_TYPE: ${runner}
      RUNNER_NAME: ${runner-node}
      RECIPE_FINGERPRINT: ${recipe-fingerprint}
      ROUTER_METADATA: ""
      KV_P2P_TRANSFER: ${kv-p2p-transfer}
      SCENARIO_TYPE: fixed-seq-len
      SCENARIO_SUBDIR: fixed_seq_len/
      IS_AGENTIC: 0
      REQUIRE_POWER: 0
      DURATION: ${replay-seconds}
      KV_OFFLOADING: ""
      KV_OFFLOAD_BACKEND: ""
      KV_OFFLOAD_BACKEND_METADATA: ""
      TOTAL_CPU_DRAM_GB: ${if(multinode and not agentic, 600, total-cpu-dram-gb)}
      # The scripts of June 2026 know the offload by this name.
      OFFLOADING: none
      AIPERF_EXPERIMENTAL_FAST: 0
      SWEBENCH_GEN_MODE: ""
      SWEBENCH_USE_MODAL: true
      PYTHONDONTWRITEBYTECODE: 1
      PYTHONPYCACHEPREFIX: /tmp/inferencex-pycache
    overrides:
      - when: script == ''
        refuse: the entry or its runner must name a 'script'
      - when: profile
        refuse: a script measures by itself, and cannot be profiled
      - when: recipe-fingerprint != ''
        variables: {fingerprint: "_recipe-${left(recipe-fingerprint, 16)}"}
      - when: router != 'none'
        environment:
          ROUTER_METADATA: '{"name": ${json(router)}, "version": ${json(router-version)}}'
      - when: agentic
        variables:
          offload: ${if(kv-offload-backend == 'none', '', '_kvdram-' + kv-offload-backend)}
          speculation: ${if(spec-decoding == 'none', '', '_spec-' + spec-decoding)}
          exp-name: ${model-prefix}_tp${tp}_conc${conc}${if(offload == '', '_kvnone', offload)}${speculation}
        environment:
          SCENARIO_TYPE: agentic-coding
          SCENARIO_SUBDIR: agentic/
          IS_AGENTIC: 1
          MAX_MODEL_LEN: 0
          KV_OFFLOADING: none
      - when: agentic and multinode
        variables:
          prefill-name: ${prefill-workers}x${prefill-tp}${if(prefill-ep == 1, '', 'ep' + text(prefill-ep))}${if(prefill-dp-attn, 'dpa', '')}
          decode-name: ${decode-workers}x${decode-tp}${if(decode-ep == 1, '', 'ep' + text(decode-ep))}${if(decode-dp-attn, 'dpa', '')}
          exp-name: ${model-prefix}_p${prefill-name}_d${decode-name}_conc${conc}${offload}
      - when: kv-offload-backend != 'none'
        variables:
          version: >-
            ${if(kv-offload-version == '', '', ', "version": ' + json(kv-offload-version))}
        environment:
          KV_OFFLOADING: dram
          OFFLOADING: ${kv-offload-backend}
          KV_OFFLOAD_BACKEND: ${kv-offload-backend}
          KV_OFFLOAD_BACKEND_METADATA: '{"name": ${json(kv-offload-backend)}${version}}'
      - when: not multinode
        environment:
          TP: ${tp}
          PP_SIZE: ${pp}
          DCP_SIZE: ${dcp-size}
          PCP_SIZE: ${pcp-size}
          EP_SIZE: ${ep}
          DP_ATTENTION: ${dp-attn}
          CONC: ${conc}
          GPU_COUNT: ${devices}
          RESULT_DIR: /workspace/results
          HF_HUB_CACHE: ${hub-cache}
          AIPERF_FAILED_REQUEST_THRESHOLD: "0.10"
          GITHUB_STEP_SUMMARY: ""
      - when: multinode
        variables:
          prefill-ranks: tp${prefill-tp}-pp${prefill-pp}-dcp${prefill-dcp-size}-pcp${prefill-pcp-size}
          decode-ranks: tp${decode-tp}-pp${decode-pp}-dcp${decode-dcp-size}-pcp${decode-pcp-size}
          prefill-sizes: ${prefill-ranks}-ep${prefill-ep}-dp${prefill-dp-attn}-nw${prefill-workers}
          decode-sizes: ${decode-ranks}-ep${decode-ep}-dp${decode-dp-attn}-nw${decode-workers}
          sizes: prefill-${prefill-sizes}_decode-${decode-sizes}
          concurrencies: ${join(conc-list, 'x')}
        environment:
          IS_MULTINODE: true
          CONC: ${if(agentic, text(conc), '')}
          CONC_LIST: ${join(conc-list, ' ')}
          EVAL_CONC: ${if(eval-only, text(conc), '')}
          POWER_PRODUCER_SHA: ""
          PREFILL_NUM_WORKERS: ${prefill-workers}
          PREFILL_TP: ${prefill-tp}
          PREFILL_PP_SIZE: ${prefill-pp}
          PREFILL_DCP_SIZE: ${prefill-dcp-size}
          PREFILL_PCP_SIZE: ${prefill-pcp-size}
          PREFILL_EP: ${prefill-ep}
          PREFILL_DP_ATTN: ${prefill-dp-attn}
          PREFILL_HARDWARE: ${prefill-hardware}
          DECODE_NUM_WORKERS: ${decode-workers}
          DECODE_TP: ${decode-tp}
          DECODE_PP_SIZE: ${decode-pp}
          DECODE_DCP_SIZE: ${decode-dcp-size}
          DECODE_PCP_SIZE: ${decode-pcp-size}
          DECODE_EP: ${decode-ep}
          DECODE_DP_ATTN: ${decode-dp-attn}
          DECODE_HARDWARE: ${decode-hardware}

service:
  process: launcher
  results: ${stem}
  needs-model-config: false
