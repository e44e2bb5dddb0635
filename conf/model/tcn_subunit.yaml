# `tcn` with a state for each part of a laugh. It starts from the shipped weights, and learns the
# states from whole-laugh labels through the forward algorithm.
defaults:
  - tcn
  - _self_

topologies:
  laughter: ${whole:${model.laughs.topology}}

fit:
  start:
    _target_: laughtorch.training.transfer.copy_network
    model: tcn
    cues: ${cues:${model.laughs.cues},${model.detector.decoder}}
  network:
    learning_rate: 0.0002

laughs: # as in hmm_subunit
  topology:
    states: [onset, voiced, unvoiced, inhalation]
    arcs:
      onset: [voiced, unvoiced]
      voiced: [unvoiced, inhalation]
      unvoiced: [voiced, inhalation]
      inhalation: [onset]
    entries: [onset, voiced]
    exits: [voiced, unvoiced, inhalation]
  cues:
    laughter.onset: [opening]
    laughter.voiced: [voiced]
    laughter.unvoiced: [unvoiced, middle]
    laughter.inhalation: [closing]
