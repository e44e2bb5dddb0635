# Four classes fitted by EM, then trained through the forward algorithm to tell each other apart.
defaults:
  - gmm_plp
  - _self_

classes: [laughter, speech, silence, other]
bonus: 1.0
penalty: 30.0
filterbank: false # train the PLP filterbank too, from the audio

fit:
  mmi:
    _target_: laughtorch.training.mmi.fit_mmi
    steps: 80
    pieces: 48 # in each step
    frames: 256 # in each piece
    learning_rate: 0.005
    scale: 0.1 # of whole paths' scores
    margin: 0.3 # nats to a rival path for each frame of laughter that it misses
    laughter_odds: 8.0 # of drawing a piece with laughter, against one with other sounds
