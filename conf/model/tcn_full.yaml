# `tcn` from nothing to full strength, taught by the shipped `tcn` and Whisper's encoder. It wants a GPU.
defaults:
  - tcn
  - _self_

set_aside: 0.1

fit:
  network:
    steps: 8000
    scenes: 48
    batches: 4
    learning_rate: 0.003
    weight_decay: 0.2
    adapting: 1.0
    relevance: 0
    muon: true
    masking: 0.3
    teacher: {model: tcn, share: 0.33, feature_matching: 2.0}
    mixer:
      emphasis: # the kinds of sound that pass for laughter
        {cough: 4, sadness: 5, distress: 2, guilt: 2, shame: 2, fear: 1.5, sneeze: 2,
         dog: 2, rooster: 2, crow: 2, animal: 2, conversation: 3}

calibration:
  minutes: 240
  mixer: {laughter: 0.18} # real laughs score lower than prompted ones, so lean towards them
