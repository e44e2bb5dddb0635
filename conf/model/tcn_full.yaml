# The shipped `tcn`, taught by the shipped `whisper`. It wants a GPU.
defaults:
  - tcn
  - _self_

set_aside: 0.1

fit:
  network:
    steps: 2800
    scenes: 192
    learning_rate: 0.003
    weight_decay: 0.2
    muon: true
    masking: 0.3
    teacher: {model: whisper, share: 0.33, imitation: 3.0}
    mixer:
      emphasis: {cough: 4, sneeze: 3, sniff: 2, sadness: 1.5}
  restart: # again from there, with more of the sounds that pass for laughter
    _target_: laughtorch.training.network.fit_network
    restart: 1
    adapting: 1.0
    steps: 3000
    scenes: 192
    learning_rate: 0.002
    weight_decay: 0.2
    muon: true
    masking: 0.3
    teacher: {model: whisper, share: 0.33, imitation: 2.0}
    mixer:
      other: 0.35
      clip: 0.15
      emphasis: {cough: 5, sneeze: 3, sniff: 2, sadness: 2.5}

calibration:
  minutes: 240
