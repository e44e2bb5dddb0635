# `tcn` with a state for each part of a laugh. It starts from the shipped weights, and learns the
# states from whole-laugh labels through the forward algorithm.
defaults:
  - tcn
  - _self_

topologies:
  laughter:
    states: [onset, voiced, unvoiced, inhalation]
    arcs:
      onset: [voiced, unvoiced]
      voiced: [unvoiced, inhalation]
      unvoiced: [voiced, inhalation]
      inhalation: [onset]
    entries: [onset, voiced]
    exits: [voiced, unvoiced, inhalation]

fit:
  start:
    _target_: laughtorch.training.transfer.copy_network
    model: tcn
    cues: # as in hmm_subunit
      laughter.onset: [opening]
      laughter.voiced: [voiced]
      laughter.unvoiced: [unvoiced, middle]
      laughter.inhalation: [closing]
  network:
    learning_rate: 0.0002
