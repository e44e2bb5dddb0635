# A small head on Whisper's frozen encoder, in an ensemble with the shipped `tcn`. Only the head is
# trained. This budget suits adapting it (model.init=whisper); whisper_full is how it was made.
detector:
  _target_: laughtorch.detector.Detector
  features: {_target_: laughtorch.links.Chain, links: []} # each member has its own
  emissions:
    _target_: laughtorch.models.ensemble.EmissionEnsemble
    weights: [0.5, 0.5]
    members:
      - _target_: laughtorch.links.Chain
        links:
          - _target_: laughtorch.models.whisper.FrozenWhisper
            encoder: openai/whisper-base
            revision: e37978b90ca9030d5170a5c07aadb050351a65bb
            layers: [2, 3, 4, 5, 6]
          - _target_: laughtorch.models.head.EncoderHead
            states: ${states:${model.detector.decoder}}
            inputs: 2560 # five layers of 512
            width: 128
            blocks: [[2, 2], [6, 2]]
            dropout: 0.2
      - _target_: laughtorch.links.Chain
        links:
          - {_target_: laughtorch.features.logmel.LogMel, window: 512, hop: 256, bands: 64}
          - {_target_: laughtorch.features.logmel.MelContrast}
          - _target_: laughtorch.models.tcn.TCN
            states: ${states:${model.detector.decoder}}
            bands: 64
            planes: 2
            stem: [24, 40, 48]
            width: 128
            blocks: [[1, 2], [2, 1], [4, 1], [8, 0], [1, 2], [2, 1], [4, 0], [8, 1]]
  decoder:
    _target_: laughtorch.hmm.viterbi.Viterbi
    classes: [laughter, speech, silence, other]
    penalty: 10.0
  doubts: [1.5, 3, 5, 7]

fit:
  tcn:
    _target_: laughtorch.training.transfer.copy_network
    model: tcn
    member: 1
  network:
    _target_: laughtorch.training.network.fit_network
    steps: 400
    scenes: 4
    epochs: 4
    cache: 100
    learning_rate: 0.002
    weight_decay: 0.1
    muon: true

calibration:
  _target_: laughtorch.training.network.calibrate_on_scenes
  minutes: 15
  mixer: {laughter: 0.05, other: 0.15} # nearer to a conversation than the training mix is
