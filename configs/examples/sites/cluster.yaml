# A site file for a workstation that is also a cluster's login node. docs/runners.md has every key.

models:
  deepseek-ai/DeepSeek-R1-0528: /scratch/models/DeepSeek-R1-0528

runners:
  # Its own GPUs, with no root and no containers.
  cuda:
    venvs:
      vllm/*: ~/venvs/vllm

  h200*:
    gpus-per-node: 8
    slurm:
      partition: batch
      account: benchmarks
      time-limit: "3:00:00"
      gres: gpu:h200
      max-jobs: 6
      # An entry whose roles name different hardware needs each kind here.
      hardware:
        h200: {}
        b200: { partition: blackwell, gres: "gpu:b200" }
    container:
      runtime: pyxis
      image-folder: /scratch/images
    network:
      interface: ib0
      rdma-devices: [mlx5_0, mlx5_1, mlx5_2, mlx5_3]
    environment:
      NCCL_DEBUG: WARN

  mi355x*:
    slurm: { partition: instinct }
    container: apptainer
    mounts: ["/scratch/datasets:ro"]
