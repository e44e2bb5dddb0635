# A small convolutional network, taught by the shipped Whisper model. These steps want a GPU.
set_aside: 0.1

detector:
  _target_: laughtorch.detector.Detector
  features:
    _target_: laughtorch.links.Chain
    links:
      - {_target_: laughtorch.features.logmel.LogMel, window: 512, hop: 256, bands: 64}
      - {_target_: laughtorch.features.logmel.MelContrast}
  emissions:
    _target_: laughtorch.models.tcn.TCN
    states: 4
    bands: 64
    planes: 2
    stem: [24, 40, 48]
    width: 128
    # [dilation, taps ahead]; in all the model looks 0.87 s ahead
    blocks: [[1, 2], [2, 1], [4, 1], [8, 0], [1, 2], [2, 1], [4, 0], [8, 1]]
    dropout: 0.1
  decoder:
    _target_: laughtorch.hmm.viterbi.Viterbi
    classes: [laughter, speech, silence, other]
  doubts: [2, 4, 6]

fit:
  network:
    _target_: laughtorch.training.network.fit_network
    steps: 2800
    scenes: 192
    learning_rate: 0.003
    weight_decay: 0.2
    muon: true
    masking: 0.3
    teacher: {model: whisper, share: 0.33, imitation: 3.0}
    mixer:
      emphasis: {cough: 4, sneeze: 3, sniff: 2, sadness: 1.5}

calibration:
  _target_: laughtorch.training.network.calibrate_on_scenes
  minutes: 240
  mixer: {laughter: 0.05, other: 0.15} # nearer to a conversation than the training mix is
