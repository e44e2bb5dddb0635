# The shipped `whisper`: a quarter of an hour on one CPU core, and 6 GB of cached features.
defaults:
  - whisper
  - _self_

set_aside: 0.07

fit:
  network:
    steps: 2400
    batches: 2
    epochs: 6
    cache: 400
    mixer:
      laughter: 0.25
      other: 0.35
      clip: 0.35
      pulsed: 0.05 # the encoder can tell these from real laughs
      speech_laugh: 0.15
      emphasis: # as in tcn_full
        {cough: 4, sadness: 5, distress: 2, guilt: 2, shame: 2, fear: 1.5, sneeze: 2,
         dog: 2, rooster: 2, crow: 2, animal: 2, conversation: 3}

calibration:
  minutes: 60
