# Version 1 of the format, with every key. The figures are made up.
roost_profile: 1
modelled: true
predict_pairs: false
contention: 2
gpu_memory: {v100: 16384, a100: 81920}
memory: {ResNet-50: 9900, BERT: 9400}
speeds:
  - {model: ResNet-50, gpu_type: v100, gpus: 1, steps_per_second: 4}
  - {model: ResNet-50, gpu_type: v100, gpus: 4, steps_per_second: 16}
  - {model: ResNet-50, gpu_type: v100, gpus: 4, spread: true, steps_per_second: 9.5}
  - {model: ResNet-50, gpu_type: A100, gpus: 1, steps_per_second: 8}
  - {model: BERT, gpu_type: v100, gpus: 1, steps_per_second: 0}
  - {model: BERT, gpu_type: a100, gpus: 1, steps_per_second: 12.5}
  - {model: LM (batch size 20), gpu_type: a100, gpus: 1, steps_per_second: 100}
  - {model: LM (batch size 80), gpu_type: a100, gpus: 1, steps_per_second: 25}
pairs:
  - {a: ResNet-50, b: BERT, gpu_type: a100, gpus: 1, speed_a: 0.75, speed_b: 0.6}
  - {a: BERT, b: BERT, gpu_type: a100, gpus: 1, speed_a: 0, speed_b: 0}
stages:
  - {model: VGG-16, gpu_type: a100, load_ms: 60, forward_ms: 20, backward_ms: 40, communicate_ms: 80, network_ms: 100, deferred: true}
