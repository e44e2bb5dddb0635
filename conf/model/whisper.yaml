# Whisper's encoder with small adapters. This budget suits a CPU, and adapting the shipped weights
# (model.init=whisper); whisper_full is how those were made.
detector:
  _target_: laughtorch.detector.Detector
  features: {_target_: laughtorch.features.logmel.LogMel, window: 400, hop: 160, bands: 80}
  emissions:
    _target_: laughtorch.models.whisper.WhisperEmissions
    states: 4
    encoder: openai/whisper-base
    revision: e37978b90ca9030d5170a5c07aadb050351a65bb
    rank: 8
    dropout: 0.1
  decoder:
    _target_: laughtorch.hmm.viterbi.Viterbi
    classes: [laughter, speech, silence, other]
  doubts: [2, 4, 6]

fit:
  network:
    _target_: laughtorch.training.network.fit_network
    steps: 100
    scenes: 2
    learning_rate: 0.0015
    weight_decay: 0.1

calibration:
  _target_: laughtorch.training.network.calibrate_on_scenes
  minutes: 15
  mixer: {laughter: 0.05, other: 0.15} # nearer to a conversation than the training mix is
