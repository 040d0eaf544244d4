# yaml-language-server: $schema=../schema.json
#
# GLM-5.1 MXFP4 on four MI355X with ATOM, as InferenceX merged it in pull request 1043. Its flags are
# in engines/recipes/tuned/glm5.1-fp4-mi355x-atom.yaml.
# Unconfirmed: that pull request's own results. infersweep has never run this on a GPU.

glm5.1-fp4-mi355x-atom:
  model: amd/GLM-5.1-MXFP4
  model-prefix: glm5.1
  precision: fp4
  runner: mi355x
  multinode: false
  framework: atom
  image: rocm/atom:rocm7.2.2_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.2.post
  scenarios:
    fixed-seq-len:
      - { isl: 1024, osl: 1024, search-space: &curve [{ tp: 4, conc-start: 4, conc-end: 256 }] }
      - { isl: 8192, osl: 1024, search-space: *curve }
