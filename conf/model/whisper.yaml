# The shipped `tcn`, with a second opinion on its candidates from Whisper's decoder, which is never
# trained. This budget suits adapting it to a few recordings (model.init=whisper).
defaults:
  - tcn
  - _self_

detector:
  scorer:
    _target_: laughtorch.models.cascade.Cascade
    whisper: openai/whisper-small
    width: 768
    revision: 973afd24965f72e36ca33b3055d56a652f456b4d

fit:
  start:
    _target_: laughtorch.training.transfer.copy_network
    model: tcn
  network:
    learning_rate: 0.0002
    adapting: 1.0

calibration:
  _target_: laughtorch.training.cascade.calibrate_cascade
  minutes: 15
