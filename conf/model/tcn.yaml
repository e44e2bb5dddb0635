# A small convolutional network. This budget suits adapting the shipped weights (model.init=tcn) to a
# few recordings on a CPU; tcn_tuning and tcn_full are for large corpora.
topologies: null # one state a class; tcn_subunit has more

detector:
  _target_: laughtorch.detector.Detector
  features:
    _target_: laughtorch.links.Chain
    links:
      - {_target_: laughtorch.features.logmel.LogMel, window: 512, hop: 256, bands: 64}
      - {_target_: laughtorch.features.logmel.MelContrast}
  emissions:
    _target_: laughtorch.models.tcn.TCN
    states: ${states:${..decoder}}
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
    topologies: ${model.topologies}
    bonus: -0.25
    penalty: 12.0
  doubts: [1.5, 3, 5, 7]

fit:
  start: null # a stage that comes before training, as in tcn_subunit
  network:
    _target_: laughtorch.training.network.fit_network
    steps: 250
    scenes: 8
    learning_rate: 0.002
    weight_decay: 0.1

calibration:
  _target_: laughtorch.training.network.calibrate_on_scenes
  minutes: 60
  mixer: {laughter: 0.05, other: 0.15} # nearer to a conversation than the training mix is
