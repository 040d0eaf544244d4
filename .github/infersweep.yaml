# The settings of the sweep workflow. docs/ci.md has every key.

config-files:
  - configs/quickstart.yaml
  - configs/quickstart-synthetic.yaml
  - configs/cpu.yaml
  - configs/gpu.yaml
  - configs/reference/dsr1-b300.yaml
  - configs/reference/glm5.1-mi355x.yaml
  - configs/reference/qwen3-235b-mi355x.yaml
  - configs/reference/qwen3.5-b200.yaml

# They come with the program too, but this way the base is launched with its own.
recipe-dirs: [engines/recipes]
