# Facts of one device, by the start of its runner labels: b200 covers b200-dgxc and cluster:b200-nv.
#
# Memory, bandwidth, power and dense TFLOP/s are the vendors' figures as SemiAnalysis's InferenceX
# dashboard lists them. A chip has matrix instructions for just the precisions under tflops. Memory
# is sold in "GB", and reading those as GiB errs on the side of fitting.

h100:   { name: H100,   target: sm_90,  memory-gib: 80,  bandwidth-gb-s: 3350, tdp-w: 700,  tflops: { bf16: 989,  fp8: 1979 } }
h200:   { name: H200,   target: sm_90,  memory-gib: 141, bandwidth-gb-s: 4800, tdp-w: 700,  tflops: { bf16: 989,  fp8: 1979 } }
b200:   { name: B200,   target: sm_100, memory-gib: 180, bandwidth-gb-s: 8000, tdp-w: 1000, tflops: { bf16: 2250, fp8: 4500, fp4: 9000 } }
b300:   { name: B300,   target: sm_103, memory-gib: 268, bandwidth-gb-s: 8000, tdp-w: 1200, tflops: { bf16: 2250, fp8: 4500, fp4: 13500 } }
gb200:  { name: GB200,  target: sm_100, memory-gib: 192, bandwidth-gb-s: 8000, tdp-w: 1200, tflops: { bf16: 2500, fp8: 5000, fp4: 10000 } }
gb300:  { name: GB300,  target: sm_103, memory-gib: 288, bandwidth-gb-s: 8000, tdp-w: 1400, tflops: { bf16: 2500, fp8: 5000, fp4: 15000 } }
mi300x: { name: MI300X, target: gfx942, memory-gib: 192, bandwidth-gb-s: 5300, tdp-w: 750,  tflops: { bf16: 1307, fp8: 2615 } }
mi325x: { name: MI325X, target: gfx942, memory-gib: 256, bandwidth-gb-s: 6000, tdp-w: 1000, tflops: { bf16: 1307, fp8: 2615 } }
mi355x: { name: MI355X, target: gfx950, memory-gib: 288, bandwidth-gb-s: 8000, tdp-w: 1400, tflops: { bf16: 2516, fp8: 5033, fp4: 10066 } }

# From published reviews. The two bf16 rates are estimates.
rx7800xt: { name: RX 7800 XT, target: gfx1101, memory-gib: 16, bandwidth-gb-s: 624, tdp-w: 263, tflops: { bf16: 75 } }
rx7700xt: { name: RX 7700 XT, target: gfx1101, memory-gib: 12, bandwidth-gb-s: 432, tdp-w: 245, tflops: { bf16: 70 } }
