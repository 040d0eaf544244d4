# yaml-language-server: $schema=../schema.json
#
# Qwen3-235B FP8 on four and eight MI355X, with the load of ATOM's own guide (its pull request 111).
# Its flags are in engines/recipes/tuned/qwen3-235b-fp8-mi355x-atom.yaml.
#
# The guide's figures are from the image as pulled on 2026-01-07, whose tag moves, with ATOM 2f713064
# and AITER 88857df, which is on a side branch. `setup` pins both. Unconfirmed: that these commands
# build in today's image. infersweep has never run this on a GPU.

qwen3-235b-fp8-mi355x-atom:
  model: Qwen/Qwen3-235B-A22B-Instruct-2507-FP8
  model-prefix: qwen3-235b
  precision: fp8
  runner: mi355x
  multinode: false
  framework: atom
  image: rocm/atom:rocm_7.2_preview_gfx950_latest
  load: { random-range-ratio: 1, num-prompts: 4x, num-warmups: 0 }
  overrides:
    - setup:
        - [pip, uninstall, --yes, atom, amd-aiter]
        - [pip, install, --no-build-isolation, "git+https://github.com/ROCm/aiter@88857df"]
        - [pip, install, "git+https://github.com/ROCm/ATOM@2f713064"]
  scenarios:
    fixed-seq-len:
      - isl: 1000
        osl: 1000
        search-space:
          - { tp: 4, ep: 4, conc-list: [128, 256] }
          - { tp: 8, ep: 8, conc-list: [128, 256] }
      - isl: 4000
        osl: 1000
        search-space:
          - { tp: 4, ep: 4, conc-list: [64, 128] }
          - { tp: 8, ep: 8, conc-list: [64, 128] }
      - isl: 10000
        osl: 1000
        search-space:
          - { tp: 4, ep: 4, conc-list: [32, 64] }
          - { tp: 8, ep: 8, conc-list: [32, 64] }
