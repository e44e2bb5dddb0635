# The ratio of gmm_plp, corrected by Praat features whose weights the set-aside speakers give.
defaults:
  - gmm_plp
  - _self_

detector:
  scorer:
    _target_: laughtorch.models.fusion.Fusion

calibration:
  _target_: laughtorch.training.fusion.calibrate_fusion
