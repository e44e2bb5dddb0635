# The shipped `whisper`. It wants a GPU.
defaults:
  - whisper
  - _self_

set_aside: 0.1

fit:
  network:
    steps: 2500
    scenes: 64
    mixer:
      drawl: 0
      flutter: 0
      emphasis: {cough: 4, sneeze: 3, sniff: 2, sadness: 1.5}

calibration:
  minutes: 240
